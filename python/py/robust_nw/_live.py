"""The live filter."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import Column, Floats, is_missing, read_column, read_floats
from ._errors import decode_error
from ._inputs import IDENTITY_SCALE, Scale
from ._settings import ScreeningSettings

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Reading(NamedTuple):
    """The result of `Live` for one row."""

    #: How many rows were pushed before it.
    row: int
    #: As pushed.
    x: Any
    y: float
    fitted: float
    #: The signed distance from the value that the other rows predict, in standard deviations of the noise.
    score: float
    outlier: bool


class Live:
    """A smoother for a feed. It screens each reading as it arrives, and never revises a result.

    It can be pickled, and then resumes exactly.

    Parameters
    ----------
    delay : int
        Return each row's result this many rows later. A run of bad readings can be told from a real step
        if it is no longer than this, and the curve is closer.
    kernel, **screening
        As for `RobustNW`.

    Examples
    --------
    >>> live = Live()
    >>> [x for x in range(50) if live.push(x, 99.0 if x == 30 else x % 3).outlier]
    [30]
    """

    def __init__(
        self, delay: int = 0, kernel: str = "triangular", **screening: Unpack[ScreeningSettings]
    ) -> None:
        self._filter = _core.Filter.start(_core.Screening(**screening), delay, kernel)
        self._latest_x: deque[Any] = deque(maxlen=int(delay) + 1)
        # Set by the first x that is not missing.
        self._scale: Scale | None = None

    def _encode_x(self, x: Column) -> tuple[Floats, Scale | None]:
        if x.values.ndim != 1 or x.has_text or x.is_categorical:
            raise TypeError("x must hold one number or time for each row")
        scale = self._scale or Scale.infer(x, "x")
        floats = scale.encode_column(x, "x")
        return floats, self._scale or (None if np.isnan(floats).all() else scale)

    def push(self, x: Any, y: float | None) -> Reading | None:
        """Take the next row, and return the reading of the one `delay` rows before it, if there is one.

        x is a number or a time, and must not decrease. A row that is refused leaves the filter unchanged.
        """
        encoded_x, scale = x, self._scale
        if type(x) not in (float, int) or scale != IDENTITY_SCALE:
            (encoded_x,), scale = self._encode_x(read_column([x]))
        try:
            fields = self._filter.push(encoded_x, np.nan if y is None or is_missing(y) else y)
        except ValueError as error:
            raise decode_error(error, [scale or IDENTITY_SCALE]) from None
        self._scale = scale
        self._latest_x.append(x)
        return None if fields is None else Reading(fields[0], self._latest_x[0], *fields[1:])

    def extend(self, x: Any, y: Any) -> dict[str, NDArray[Any]]:
        """Push many rows, far faster than one by one. If any is refused, none is taken.

        Returns "row", "fitted", "score" and "outlier" for the rows whose delay has passed.
        """
        column = read_column(x)
        floats, scale = self._encode_x(column)
        try:
            row, fitted, score, outlier = self._filter.extend(floats, read_floats(y, "y"))
        except ValueError as error:
            raise decode_error(error, [scale or IDENTITY_SCALE]) from None
        self._scale = scale
        self._latest_x.extend(column.values[-(self._latest_x.maxlen or 1) :])
        return {"row": row, "fitted": fitted, "score": score, "outlier": outlier}

    def finish(self) -> list[Reading]:
        """Return the readings of the rows that are still waiting. The filter takes no more after this."""
        rows = self._filter.finish()
        x_values = list(self._latest_x)[len(self._latest_x) - len(rows) :]
        return [Reading(fields[0], x, *fields[1:]) for fields, x in zip(rows, x_values, strict=True)]
