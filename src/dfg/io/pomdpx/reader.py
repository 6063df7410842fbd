"""Reading a POMDPX file."""

import sys
from collections.abc import Sequence

from dfg.core import limits
from dfg.core.collector import without_collecting
from dfg.errors import InvalidInputError
from dfg.io.opening import PathLike, opened
from dfg.io.pomdpx.attachment import attached
from dfg.io.pomdpx.declarations import Declarations, Declared, with_blank
from dfg.io.pomdpx.elements import REWARDS, SENSORS, START, STEPS, XmlSource
from dfg.io.pomdpx.entries import EntryList
from dfg.io.pomdpx.joint_start import JointStart
from dfg.io.pomdpx.overlay import Overlay, StepCounter
from dfg.model import FactoredModel, Variable
from dfg.model.factored.diagram import Diagram


def read_pomdpx(path: PathLike) -> FactoredModel:
    """A POMDPX file. No table is expanded, and the sensors show None before the first action.

    A file from `write_pomdpx` gives the model that was written, unless it has been edited since.
    """
    with without_collecting():
        with opened(path, limits.POMDPX_BYTES) as file:
            source = XmlSource(path, file.read(limits.POMDPX_BYTES.most + 1))
        return attached(source) or TableReader(source).model()


class TableReader:
    """The model that a file's tables state."""

    def __init__(self, source: XmlSource) -> None:
        self._source = source
        self._declared = Declarations(source)
        self._counter = StepCounter(source)

    def model(self) -> FactoredModel:
        source, declared = self._source, self._declared
        discount, actions = self._discount(), declared.actions()
        n_functions = len(declared.later) + len(declared.sensors) + len(declared.terms)
        source.check(declared.choices[0].line, limits.FACTORED_ROOTS, n_functions * len(actions))
        starts = self._starts()
        steps = [*map(self._diagram, self._listings(STEPS, declared.later))]
        sensors = [*map(self._sensor, self._listings(SENSORS, declared.sensors))]
        rewards = [*map(self._diagram, self._listings(REWARDS, declared.terms))]
        stated = zip(declared.variable_names(), declared.earlier, steps, strict=True)
        variables = {
            name: Variable(
                x.values, start=starts.get(x.name, Variable.start), step=step, seen=x.seen
            )
            for name, x, step in stated
        }
        try:
            return FactoredModel(
                variables=variables,
                actions=actions,
                sensors=dict(zip((x.name for x in declared.sensors), sensors, strict=True)),
                outcomes={x.name: with_blank(x.values) for x in declared.sensors},
                rewards=rewards,
                discount=discount,
            )
        except InvalidInputError as error:  # all that is left to find is a circle of starts
            raise source.error(source.optional(source.root, START).line, str(error)) from None

    def _discount(self) -> float:
        element = self._source.required(self._source.root, "Discount")
        if (discount := self._source.number(element.text.strip(), element.line)) > 1:
            raise self._source.error(element.line, "the discount must be at most 1.")
        return discount or sys.float_info.min  # a model's must be positive

    def _listings(self, tag: str, needed: Sequence[Declared]) -> list[EntryList]:
        """A section's table for each of these."""
        source, found = self._source, dict[str, EntryList]()
        section = source.optional(source.root, tag)
        for table in section.children:
            listing = EntryList(source, self._declared, tag, table)
            for x in listing.own:
                if found.setdefault(x.name, listing) is not listing:
                    raise source.error(table.line, f"<{tag}> has a second table for {x.name}.")
        for x in needed:
            if x.name not in found:
                line = section.line if section.tag else x.line
                raise source.error(line, f"{x.name} has no table in <{tag}>.")
        return [found[x.name] for x in needed]

    def _overlay(self, listing: EntryList, shift: int = 0) -> Overlay:
        """`shift` leads from the slots of the file's names to those that the model reads."""
        slots = [x.slot + shift for x in listing.levels]
        return Overlay(self._source, self._counter, listing, slots)

    def _diagram(self, listing: EntryList) -> Diagram:
        overlay = self._overlay(listing)
        return overlay.builder.finished(overlay.roots(self._declared.choices))

    def _sensor(self, listing: EntryList) -> Diagram:
        overlay = self._overlay(listing, -len(self._declared.earlier))
        roots = overlay.roots(self._declared.choices)
        blank = overlay.builder.certain(with_blank(listing.own[0].values).index(None))
        return overlay.builder.finished([*roots, blank])

    def _starts(self) -> dict[str, Diagram]:
        source, earlier, starts = self._source, self._declared.earlier, dict[str, Diagram]()
        section = source.optional(source.root, START)
        if not section.children and all(x.seen for x in earlier):
            return {}
        for listing in dict.fromkeys(self._listings(START, earlier)):
            overlay = self._overlay(listing, len(earlier))
            if listing.width:
                diagrams = [overlay.builder.finished(overlay.roots([]))]
            else:
                diagrams = JointStart(overlay, listing).conditionals()
            starts |= zip((x.name for x in listing.own), diagrams, strict=True)
        return starts
