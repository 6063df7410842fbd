"""The largest graphs. benchmarks/limits_graphs.py tries each from below, within 8 GiB."""

from dfg.errors import GraphError

# By whether they are real. A link is one variable's place in one factor or observation.
MOST_VARIABLES = {False: 20_000_000, True: 10_000_000}
MOST_LINKS = {False: 60_000_000, True: 30_000_000}
MOST_VALUES = 50_000_000  # summed over the discrete variables
MOST_ENTRIES = 60_000_000  # summed over the tables
MOST_EXPANDED = 125_000_000  # entries of the tables that sums and lookups are written out as
MOST_SMOOTHED = 100_000_000  # probabilities of states, or of pairs, from `smooth`
MAX_MEMORY = 4 * 2**30


def too_many(name: str, count: float, what: str, most: int) -> GraphError:
    return GraphError(
        "size", f"With {name}, the graph has {count:,.0f} {what} in all; the limit is {most:,}."
    )
