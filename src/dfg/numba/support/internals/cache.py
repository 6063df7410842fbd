"""Machine code on disk, in files whose names say exactly what they were compiled from."""

import hashlib
import pickle
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from dfg.core import IMPORTED_AT

PACKAGE = Path(__file__).parents[3]
COMPILED_SOURCES = ("core", "numba", "protocol", "schemes")


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _sources() -> list[Path]:
    return sorted(path for layer in COMPILED_SOURCES for path in (PACKAGE / layer).rglob("*.py"))


@cache
def _origin() -> str | None:
    """A digest of the source and its compiler, or None if the source has changed since import."""
    sources = _sources()
    texts = [path.read_bytes() for path in sources]
    if not sources or any(path.stat().st_ctime > IMPORTED_AT for path in sources):
        return None
    return _digest(*texts, *(tool.__version__.encode() for tool in (numba, llvmlite, np)))


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(4)


class SourceKeyedCache(FunctionCache):
    """One self-contained file for each signature. A file that cannot be used counts as absent.

    Numba's own cache watches only a function's own file. It also keeps an index apart from the
    code, so a write that fails between the two leaves old code under a new key.
    """

    def _stem(self, signature: Any, codegen: Any) -> str:
        variant = signature, codegen.magic_tuple(), numba.config.BOUNDSCHECK
        return f"{self._impl.filename_base}.{_digest(repr(variant).encode())}"

    def _path(self, stem: str) -> Path:
        return Path(self.cache_path, f"{stem}.{_origin()}.nbc")

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba would first load all its typing and lowering rules, which takes longer than
        # importing it. Finished code needs only the runtime.
        rtsys.initialize(target_context)
        try:
            stored = self._path(self._stem(signature, target_context.codegen())).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:4], stored[4:]
        if not payload or checksum != _checksum(payload):
            return None
        return self._impl.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            if _origin() is None or not self._impl.check_cachable(result):
                return
            stem, payload = self._stem(signature, result.codegen), dumps(self._impl.reduce(result))
            self._impl.locator.ensure_cache_path()
            for outdated in Path(self.cache_path).glob(f"{stem}.*.nbc"):
                outdated.unlink(missing_ok=True)
            # The checksum gives away a file that is half written, so it is written in place.
            self._path(stem).write_bytes(_checksum(payload) + payload)
