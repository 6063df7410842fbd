"""How large a network may be in a UAI or BIF file. Each size is read within 8 GiB."""

MOST_VARIABLES = 1_000_000
MOST_FACTORS = 4_000_000
MOST_ARITY = 60  # NumPy allows 64 axes
MOST_UAI_VALUES = 50_000_000  # summed over the variables
MOST_UAI_ENTRIES = 60_000_000  # summed over the tables
MOST_BIF_STATES = 5_000_000  # fewer than a UAI file's values, since each has a name
MOST_BIF_ENTRIES = 50_000_000
