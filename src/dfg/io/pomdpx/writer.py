"""Writing a POMDPX file."""

import gzip
import warnings
from contextlib import suppress

from dfg.core import limits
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
    path, model = writable("path", path), factored(model) if isinstance(model, Pomdp) else model
    if model.parts.goal_name and not model.compiled.scored:
        message = f"POMDPX has no {model.parts.goal_name}, so other solvers will find no reward in"
        warnings.warn(f"{message} {path}. Give the model rewards or success.", stacklevel=2)
    sections = Rendering(model, path).sections()
    description = Element("Description", "Written by dfg.")
    root = Element("pomdpx", "", [description, *sections], ROOT)
    limits.POMDPX_ELEMENTS.check(root.count(), str(path))
    content = _encoded(root)
    if not _tables_suffice(model, XmlSource(path, root, len(content))):
        description.text += attachment(model, sections, path)
        content = _encoded(root)
    limits.POMDPX_BYTES.check(len(content), str(path))
    with replacing(path) as temporary:
        is_packed = path.suffix.lower() == ".gz"
        temporary.write_bytes(gzip.compress(content, mtime=0) if is_packed else content)


def _encoded(root: Element) -> bytes:
    return "".join([DECLARATION, *root.markup(), "\n"]).encode()


def _tables_suffice(model: FactoredModel, source: XmlSource) -> bool:
    """Whether they read back as the model, with its names."""
    parts = model.parts
    functions = (*parts.starts, *parts.steps, *parts.sensors, *parts.rewards)
    beyond = [parts.allowed, parts.terminal, parts.success, parts.goal_name, *parts.preferences]
    settings = [model.max_steps, model.horizon, model.filter_only, len({*model.action_prior}) > 1]
    if any(beyond) or any(settings) or not all(isinstance(f, Diagram) for f in functions):
        return False
    if not parts.rewards or any(start.reads() for start in model.compiled.starts):
        return False
    for sensor, outcomes in zip(model.compiled.sensors, model.scope.outcomes, strict=True):
        first = sensor.roots[-1]
        shown = sensor.target[sensor.entries(first)].tolist()
        if sensor.slot[first] != LEAF or shown != [outcomes.position.get(None)]:
            return False
    with suppress(TooLargeError):
        again = TableReader(source).model()
        return (again.values, again.outcomes, again.actions) == (
            model.values,
            model.outcomes,
            model.actions,
        )
    return False
