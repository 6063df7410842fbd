"""What POMDPX cannot say: the saved model, kept in the `Description` that other readers skip.

A checksum ties it to the rest of the file, so that it never stands in for edited tables.
"""

import base64
import binascii
import hashlib
import io
import re
from collections.abc import Sequence
from pathlib import Path

from dfg.errors import FileFormatError
from dfg.io import factored_file
from dfg.io.archive import pack, read_archive
from dfg.io.pomdpx.elements import Element, XmlSource
from dfg.model import FactoredModel

NOTE = """
What follows is the model as dfg has it. dfg reads it in place of the tables until they are edited.
"""
BLOCK = re.compile(r"dfg-model\s+sha256:(\w*)([A-Za-z0-9+/=\s]*)")
FALLBACK = (
    "so only the tables are read. The names, endings, forbidden actions and settings that dfg kept "
    "in <Description> are not. Remove that text to silence this warning."
)


def attachment(model: FactoredModel, sections: Sequence[Element], path: Path) -> str:
    """The text that goes with these sections."""
    pack(packed := io.BytesIO(), path, *factored_file.stored(model))
    text = base64.encodebytes(packed.getvalue()).decode()
    return f"{NOTE}dfg-model sha256:{_checksum(sections, text)}\n{text}(end of the model)\n"


def attached(source: XmlSource) -> FactoredModel | None:
    description = source.optional(source.root, "Description")
    if not (block := BLOCK.search(description.text)):
        return None
    sections = [child for child in source.root.children if child is not description]
    if block[1] != _checksum(sections, block[2]):
        source.warn(description.line, f"the file was edited after dfg wrote it, {FALLBACK}")
        return None
    try:
        return read_archive(
            source.path,
            factored_file.FORMAT,
            factored_file.VERSION,
            factored_file.restored,
            factored_file.check_memory,
            base64.b64decode(block[2].encode("ascii", "ignore")),
        )
    except (FileFormatError, binascii.Error) as error:
        source.warn(description.line, f"its saved model does not open ({error}), {FALLBACK}")
        return None


def _checksum(sections: Sequence[Element], saved: str) -> str:
    """Blind to spacing, comments and encoding, which editors change unasked."""
    digest, waiting = hashlib.sha256("".join(saved.split()).encode()), [*sections]
    while waiting:
        element = waiting.pop()
        waiting += element.children
        pairs, words = sorted(element.attributes.items()), " ".join(element.text.split())
        digest.update(f"\0{element.tag}\0{pairs!a}\0{len(element.children)}\0{words}".encode())
    return digest.hexdigest()
