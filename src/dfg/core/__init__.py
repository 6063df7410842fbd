"""What every layer uses, and that knows nothing of planning or of graphs."""

import time
from typing import Any, TypeAlias

Array: TypeAlias = Any  # a NumPy or a JAX array, as the backend chooses

IMPORTED_AT = time.time()  # source that changes after this is not the source that is running
