"""Encodes the columns of x as floats. Pickles refer to `Scale` by this module's name."""

from __future__ import annotations

import datetime
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import (
    SECOND,
    SECONDS_PER_DAY,
    Column,
    Floats,
    compute_utc_offsets,
    convert_time,
    convert_to_floats,
    is_instance,
    read_column,
)
from ._labels import check_inferred_labels, check_label_types, list_labels, normalize_label

# Larger integers, such as nanoseconds since 1970, would be rounded as floats.
MAX_EXACT_INTEGER = 2**53
_SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600} | {
    unit: days * SECONDS_PER_DAY for unit, days in {"d": 1, "w": 7, "mo": 365.25 / 12, "y": 365.25}.items()
}
_DURATION = re.compile(rf"\s*(-?\d+(?:\.\d*)?)\s*({'|'.join(_SECONDS_PER_UNIT)})\s*")


def convert_to_seconds(duration: Any) -> float | None:
    """`None` unless it is a duration: a timedelta, a pandas offset of fixed length, or text such as "3h"."""
    if isinstance(duration, str):
        match = _DURATION.fullmatch(duration)
        return float(match[1]) * _SECONDS_PER_UNIT[match[2]] if match else None
    if is_instance(duration, "pandas", "DateOffset"):
        return float(duration.nanos / 1e9)
    duration = convert_time(duration)
    return float(duration / SECOND) if isinstance(duration, np.timedelta64) else None


def _subtract_integer(integers: NDArray[Any], origin: int) -> Floats:
    """Subtracts the high and low 32 bits apart, so nothing overflows and only the result is rounded."""
    wide = integers.astype(f"{integers.dtype.kind}8", copy=False)
    high = (wide >> 32).astype(np.float64) - (origin >> 32)
    low = (wide & 0xFFFF_FFFF).astype(np.float64) - (origin & 0xFFFF_FFFF)
    return convert_to_floats(high * 2.0**32 + low, "x")


def _count_ticks(times: Any) -> tuple[Any, int]:
    """The times as integers, and the number of those in a second."""
    if np.can_cast(times.dtype, f"{times.dtype.kind}8[s]"):
        times = times.astype(f"{times.dtype.kind}8[s]")
    tick = np.array(1, times.dtype.str.replace("M8", "m8"))
    return times.astype(np.int64), int(SECOND / tick)


def _subtract_time(times: NDArray[Any], origin: Any) -> Floats:
    """In seconds. NumPy's own difference overflows at 292 years of nanoseconds."""
    (ticks, rate), (origin_ticks, origin_rate) = _count_ticks(times), _count_ticks(origin)
    whole_ticks, remainder = divmod(int(origin_ticks) * rate, origin_rate)
    seconds = (_subtract_integer(ticks, whole_ticks) - remainder / origin_rate) / rate
    seconds[np.isnat(times)] = np.nan
    return seconds


def _find_large_origin(values: NDArray[Any]) -> int | None:
    """The median of integers of which some are too large for a float."""
    present = np.ma.compressed(values) if values.dtype.kind in "iu" else values[:0]
    if len(present) == 0 or max(-int(present.min()), int(present.max())) <= MAX_EXACT_INTEGER:
        return None
    return int(np.partition(present, len(present) // 2)[len(present) // 2])


@dataclass(frozen=True)
class Scale:
    """How one column of x becomes floats. A field that an older pickle lacks takes its default."""

    #: Times and large integers are measured from this.
    origin: Any = None
    #: Each label's index.
    labels: dict[Hashable, int] | None = None
    #: The fitted times' zone, if they had just one.
    zone: datetime.tzinfo | None = None
    #: Whether a time without a zone would be ambiguous.
    requires_zone: bool = False
    #: Whether times are read on the local clock, as a period of whole days needs.
    is_local_clock: bool = False

    @classmethod
    def infer(cls, column: Column, name: str, kind: Any = None) -> Scale:
        """`kind` is the column's entry in the `columns` setting, if it has one."""
        values, is_category = column.values, isinstance(kind, str) and kind == "category"
        large_origin = _find_large_origin(values)
        if column.is_categorical or column.has_text or (is_category and large_origin is not None):
            labels = list_labels(column)
            if not (is_category or column.is_categorical):
                check_inferred_labels(labels, name)
            # In sorted order, so that no result depends on the order of the rows.
            distinct = sorted({label for label in labels if label is not None}, key=repr)
            return cls(labels={label: index for index, label in enumerate(distinct)})
        if values.dtype.kind not in "Mm":
            return cls(origin=large_origin)
        present = values[:1] if not np.isnat(values[:1]).any() else values[~np.isnat(values)]
        origin = present[0] if len(present) > 0 and values.dtype.kind == "M" else values.dtype.type(0, "s")
        period = kind if isinstance(kind, int | float) else convert_to_seconds(kind)
        requires_zone = column.is_zoned and str(column.zone) != "UTC"
        is_local_clock = requires_zone and period is not None and period % SECONDS_PER_DAY == 0
        return cls(origin + 0 * SECOND, None, column.zone, requires_zone, is_local_clock)

    @property
    def is_time(self) -> bool:
        return isinstance(self.origin, np.datetime64 | np.timedelta64)

    def encode_column(self, column: Column, name: str) -> Floats:
        """Times become seconds. A label that was not fitted becomes −1."""
        values = column.values
        if self.labels is not None:
            indices = {normalize_label(label): float(index) for label, index in self.labels.items()}
            labels = list_labels(column)
            check_label_types(labels, indices, name)
            indices[None] = np.nan
            return np.fromiter((indices.get(label, -1) for label in labels), np.float64, len(labels))
        if self.is_time and values.dtype.kind == self.origin.dtype.kind:
            return self._encode_times(column, name)
        if self.origin is not None and values.dtype.kind in "iu" and not self.is_time:
            return _subtract_integer(values, self.origin)
        floats = convert_to_floats(values, name)
        if self.is_time and not np.isnan(floats).all():
            raise TypeError(f"{name} held times at first, and now holds {values.dtype}")
        return floats if self.origin is None or self.is_time else floats - self.origin

    def _encode_times(self, column: Column, name: str) -> Floats:
        seconds = _subtract_time(column.values, self.origin)
        if self.requires_zone and not column.is_zoned and not np.isnan(seconds).all():
            zones = self.zone or "several UTC offsets"
            raise TypeError(
                f"{name} held times with a zone ({zones}) at first, and now holds times without one"
            )
        if not self.is_local_clock:
            return seconds
        zone = self.zone or column.zone
        offsets = column.utc_offsets if zone is None else compute_utc_offsets(column.values, zone)
        return seconds if offsets is None else seconds + offsets

    def decode_values(self, values: Floats) -> NDArray[Any]:
        """For display, so times are rounded to microseconds."""
        if self.is_time:
            origin = self.origin.astype(f"{self.origin.dtype.kind}8[us]")
            return np.asarray(origin + np.round(values * 1e6).astype("timedelta64[us]"))
        return values if self.origin is None else values + self.origin

    def format_value(self, value: float) -> str:
        """An encoded value as the user would write it."""
        if self.labels is not None:
            return next(
                (repr(label) for label, index in self.labels.items() if index == value), "a new label"
            )
        if not self.is_time:
            return f"{value:.15g}" if self.origin is None else str(self.origin + round(value))
        time = self.decode_values(np.array([value]))[0].item()
        if isinstance(time, datetime.datetime) and self.requires_zone and not self.is_local_clock:
            time = time.replace(tzinfo=datetime.timezone.utc).astimezone(self.zone or datetime.timezone.utc)
        return str(time)


IDENTITY_SCALE = Scale()


@dataclass(frozen=True)
class Table:
    """The columns of x, not yet encoded."""

    columns: list[Column]
    names: list[Hashable]
    #: All of the columns, if they came as one array of numbers.
    matrix: NDArray[Any] | None = None

    @classmethod
    def read(cls, x: Any) -> Table:
        if is_instance(x, "pandas", "DataFrame"):
            return cls([read_column(column) for _, column in x.items()], list(x.columns))
        if is_instance(x, "polars", "DataFrame"):
            return cls([read_column(column) for column in x], list(x.columns))
        array = np.asanyarray(x) if isinstance(x, list | tuple) or np.ndim(x) != 1 else x
        if np.ndim(array) == 1:
            return cls([read_column(array)], [0])
        if array.ndim != 2:
            raise ValueError(f"x must have one or two dimensions, but its shape is {array.shape}")
        # In a list of rows, each column may have its own type.
        if array.dtype.kind in "OU" and isinstance(x, list | tuple):
            array = np.asarray(x, dtype=object)
        array = array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
        columns = [read_column(column) for column in array.T]
        return cls(columns, list(range(len(columns))), array if array.dtype.kind in "iufb" else None)

    def infer_scales(self, kinds: Sequence[Any]) -> list[Scale]:
        named = zip(self.columns, self.names, kinds, strict=True)
        return [Scale.infer(column, f"column {name!r} of x", kind) for column, name, kind in named]

    def encode_columns(self, scales: Sequence[Scale]) -> Floats:
        if self.matrix is not None and all(scale == IDENTITY_SCALE for scale in scales):
            return convert_to_floats(self.matrix, "x")
        if not self.columns:
            return np.empty((0, 0))
        named = zip(scales, self.columns, self.names, strict=True)
        floats = [scale.encode_column(column, f"column {name!r} of x") for scale, column, name in named]
        return floats[0][:, np.newaxis] if len(floats) == 1 else np.stack(floats).T
