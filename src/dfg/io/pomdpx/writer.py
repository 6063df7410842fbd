"""Writing a POMDPX file."""

import gzip
import warnings

from dfg.core import limits
from dfg.core.collector import without_collecting
from dfg.core.files import replacing, writable
from dfg.errors import InvalidInputError, TooLargeError
from dfg.io.opening import PathLike
from dfg.io.pomdpx.attachment import attachment
from dfg.io.pomdpx.elements import Element, XmlSource
from dfg.io.pomdpx.from_pomdp import factored
from dfg.io.pomdpx.reader import TableReader
from dfg.io.pomdpx.rendering import Rendering
from dfg.model import FactoredModel, Pomdp
from dfg.model.factored.diagram import Diagram
from dfg.model.factored.model import EFE_TERMS
from dfg.model.factored.scope import Values
from dfg.model.factored.tables import Table
from dfg.protocol.factored import LEAF

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
ROOT = {
    "version": "1.0",
    "id": "dfg",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "pomdpx.xsd",
}


def write_pomdpx(model: FactoredModel | Pomdp, path: PathLike) -> None:
    """Write tables that state the same problem to other solvers, and that read back as the model.

    What POMDPX cannot say is kept in its `Description`. A name that ends in .gz packs the file,
    and a crash leaves any earlier one as it was.
    """
    if not isinstance(model, FactoredModel | Pomdp):
        raise InvalidInputError(
            f"model must be a dfg.FactoredModel or a dfg.Pomdp; got a {type(model).__name__}. "
            "dfg.io.save_model takes any model."
        )
    path = writable("path", path)
    if isinstance(model, Pomdp):
        model = factored(model)
    if model.parts.goal_name and not model.compiled.scored:
        message = f"POMDPX has no {model.parts.goal_name}, so other solvers will find no reward in"
        warnings.warn(f"{message} {path}. Give the model rewards or success.", stacklevel=2)
    sections = Rendering(model, path).sections()
    description = Element("Description", "Written by dfg.")
    root = Element("pomdpx", "", [description, *sections], ROOT)
    content = _encoded(root)
    with without_collecting():
        source = XmlSource(path, content)  # which refuses what could not be read again
    if _says_more_than_tables(model) or not _reads_back(model, source):
        description.text += attachment(model, sections, path)
        content = _encoded(root)
    limits.POMDPX_BYTES.check(len(content), str(path))
    with replacing(path) as temporary:
        is_packed = path.suffix.lower() == ".gz"
        temporary.write_bytes(gzip.compress(content, mtime=0) if is_packed else content)


def _encoded(root: Element) -> bytes:
    return "".join([DECLARATION, *root.markup(), "\n"]).encode()


def _says_more_than_tables(model: FactoredModel) -> bool:
    parts = model.parts
    rules = [parts.allowed, parts.terminal, parts.success, parts.goal_name, *parts.preferences]
    settings = [model.max_steps, model.horizon, model.filter_only, len({*model.action_prior}) > 1]
    functions = (*parts.starts, *parts.steps, *parts.sensors, *parts.rewards)
    return (
        any(rules)
        or any(settings)
        or (model.precision, model.efe_terms) != (1, EFE_TERMS)
        or not parts.rewards
        or any(isinstance(function, Table) for function in functions)  # `with_tables` needs axes
        or any(start.reads() for start in model.compiled.starts)  # a joint comes back rounded
        or not all(map(_starts_blank, model.compiled.sensors, model.scope.outcomes))
    )


def _starts_blank(sensor: Diagram, outcomes: Values) -> bool:
    first = sensor.roots[-1]
    shown = sensor.target[sensor.entries(first)].tolist()
    return sensor.slot[first] == LEAF and shown == [outcomes.position.get(None)]


def _reads_back(model: FactoredModel, source: XmlSource) -> bool:
    """Whether the tables can be read within the limits, and give the same names."""
    try:
        again = TableReader(source).model()
    except TooLargeError:
        return False
    names = "values", "outcomes", "actions"
    return all(getattr(again, name) == getattr(model, name) for name in names)
