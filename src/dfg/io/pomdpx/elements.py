"""A POMDPX file as a tree of elements, each with its line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any
from xml.parsers import expat

from dfg.core import limits
from dfg.errors import DfgError
from dfg.io.opening import PathLike
from dfg.io.text import Source

VALUES, TABLE = ("ValueEnum", "NumValues"), ("Var", "Parent", "Parameter")
START, STEPS, SENSORS = "InitialStateBelief", "StateTransitionFunction", "ObsFunction"
REWARDS = "RewardFunction"
CHILDREN = {
    "": ("pomdpx",),
    "pomdpx": ("Description", "Discount", "Variable", START, STEPS, SENSORS, REWARDS),
    "Variable": ("StateVar", "ObsVar", "ActionVar", "RewardVar"),
    **dict.fromkeys(("StateVar", "ObsVar", "ActionVar"), VALUES),
    **dict.fromkeys((START, STEPS, SENSORS), ("CondProb",)),
    REWARDS: ("Func",),
    **dict.fromkeys(("CondProb", "Func"), TABLE),
    "Parameter": ("Entry",),
    "Entry": ("Instance", "ProbTable", "ValueTable"),
}
ATTRIBUTES = {
    "StateVar": ("vnamePrev", "vnameCurr", "fullyObs"),
    **dict.fromkeys(("ObsVar", "ActionVar", "RewardVar"), ("vname",)),
    "Parameter": ("type",),
}
EXTENSIONS = ("Horizon", "HasTerminal", "TerminalState", "Dependency")
INDENT = re.compile(rb"(\xef\xbb\xbf)?[ \t\r\n]+")  # XML allows none before its declaration
INVALID_TOKEN = "Look for a control character, a bare & or <, or text in another encoding"
CHUNK = 2**20


@dataclass(slots=True)
class Element:
    tag: str
    text: str = ""
    children: Sequence["Element"] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    line: int = 0

    def every(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def markup(self) -> Iterator[str]:
        """In pieces, with a line for each entry."""
        pairs = "".join(f' {key}="{escape(value)}"' for key, value in self.attributes.items())
        is_block = self.children and self.tag != "Entry"
        yield f"<{self.tag}{pairs}>{escape(self.text, quote=False)}" + ("\n" if is_block else "")
        for child in self.children:
            yield "".join(child.markup()) + ("\n" if is_block else "")
        yield f"</{self.tag}>"


class XmlSource(Source):
    """It has a tree in place of a text, and a place in it is a line."""

    def __init__(self, path: PathLike, content: bytes) -> None:
        self.path, self.n_bytes = Path(path), len(content)
        limits.POMDPX_BYTES.check(self.n_bytes, str(path))
        self.root = _TreeBuilder(self).parse(content)

    def _where(self, at: int) -> str:
        return f"{self.path}, line {at}"

    def optional(self, parent: Element, *tags: str) -> Element:
        """The only child with one of these tags, or an empty one."""
        if len(found := parent.every(*tags)) > 1:
            raise self.error(found[1].line, f"<{parent.tag}> takes only one {_either(tags)}.")
        return found[0] if found else Element("", line=parent.line)

    def required(self, parent: Element, *tags: str) -> Element:
        if not (child := self.optional(parent, *tags)).tag:
            raise self.error(parent.line, f"<{parent.tag}> has no {_either(tags)}.")
        return child


class _TreeBuilder:
    """Expat fetches nothing by itself, and has no entities to expand unless a DTD declares them."""

    def __init__(self, source: XmlSource) -> None:
        self._source, self._skipped_lines, self._n_elements = source, 0, 0
        self._open, self._texts = [Element("", "", [])], list[str]()
        self._has_warned = False
        self._markup_depth = 0  # within the Description, which may hold any
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._texts.append
        parser.StartDoctypeDeclHandler, parser.SkippedEntityHandler = self._doctype, self._entity

    @property
    def _line(self) -> int:
        return self._parser.CurrentLineNumber + self._skipped_lines

    def parse(self, content: bytes) -> Element:
        if indent := INDENT.match(content):
            self._skipped_lines, content = indent[0].count(b"\n"), content[indent.end() :]
        try:
            for at in range(0, len(content), CHUNK):
                # Expat reads an unfinished tag again with each chunk.
                unfinished = at - self._parser.CurrentByteIndex
                self._source.check(self._line, limits.POMDPX_MARKUP, unfinished)
                self._parser.Parse(content[at : at + CHUNK])
            self._parser.Parse(b"", True)
        except (DfgError, UserWarning):  # from the handlers
            raise
        except expat.ExpatError as error:
            fault = expat.ErrorString(error.code)
            if "invalid token" in fault:
                fault += f". {INVALID_TOKEN}"
            raise self._source.error(self._line, f"this is not valid XML: {fault}.") from None
        except (LookupError, ValueError, Warning) as error:
            message = f"its encoding cannot be read ({error}). Save it as UTF-8."
            raise self._source.error(self._line, message) from None
        finally:
            del self._parser  # its handlers would keep the tree alive until a collection
        return self._open[0].children[0]

    def _doctype(self, name: str, system: Any, public: Any, has_declarations: bool) -> None:
        if has_declarations:
            message = "its DOCTYPE makes declarations, but dfg never expands entities. Remove it."
            raise self._source.error(self._line, message)

    def _entity(self, name: str, is_parameter: bool) -> None:
        raise self._source.error(self._line, f"dfg never expands entities, such as &{name[:40]};.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        parent, line = self._open[-1], self._line
        self._n_elements += 1
        if self._n_elements > limits.POMDPX_ELEMENTS.most:
            self._source.check(line, limits.POMDPX_ELEMENTS, self._n_elements)
        if parent.tag == "Description":
            self._markup_depth += 1
            return
        if tag not in (expected := CHILDREN.get(parent.tag, ())):
            fault = f"is not expected here, but {_either(expected) or 'text'}"
            if tag.startswith(EXTENSIONS):
                fault = "is one solver's extension of POMDPX, which dfg does not read"
            raise self._source.error(line, f"<{tag[:40]}> {fault}.")
        if attributes and parent.tag:
            self._check_attributes(tag, attributes)
        if self._texts:
            self._drop_text(parent)
        element = Element(tag, "", [] if tag in CHILDREN else (), attributes, line)
        parent.children.append(element)  # type: ignore[attr-defined]
        self._open.append(element)

    def _check_attributes(self, tag: str, attributes: dict[str, str]) -> None:
        """A misspelt fullyObs would silently hide a variable."""
        for key, value in attributes.items():
            is_known = key in ATTRIBUTES.get(tag, ()) or key.startswith(("xml", "xsi:"))
            if not is_known or (key == "type" and value.strip().upper() != "TBL"):
                takes = ", ".join(ATTRIBUTES.get(tag, ["none"])).replace("type", 'type="TBL"')
                message = f'dfg does not read {key[:40]}="{value[:40]}". <{tag}> takes {takes}.'
                raise self._source.error(self._line, message)

    def _end(self, tag: str) -> None:
        if self._markup_depth:
            self._markup_depth -= 1
        elif tag in CHILDREN:
            self._drop_text(self._open.pop())
        else:
            self._open.pop().text = "".join(self._texts)
            self._texts.clear()

    def _drop_text(self, parent: Element) -> None:
        if (stray := "".join(self._texts).strip()) and not self._has_warned:
            message = f"the text {stray[:40]!r} in <{parent.tag}> is ignored, as is any like it."
            self._source.warn(self._line, message)
            self._has_warned = True
        self._texts.clear()


def _either(tags: Sequence[str]) -> str:
    return " or ".join(f"<{tag}>" for tag in tags)
