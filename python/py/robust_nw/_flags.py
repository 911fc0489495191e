"""The names of the library's flags."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from . import _core

#: The flags of rows that are kept, but may be faults.
MARKED_FLAGS = ("suspect", "flat_line", "level_shift")


def decode_flags(codes: NDArray[np.uint8]) -> NDArray[np.object_]:
    return np.array(_core.FLAG_NAMES, dtype=object)[codes]
