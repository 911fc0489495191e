"""Converts lists, arrays and series to NumPy columns. pandas and Polars are never imported here."""

from __future__ import annotations

import datetime
import numbers
import sys
import zoneinfo
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SECOND = np.timedelta64(1, "s")
SECONDS_PER_DAY = 86_400
_TIME_TYPES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


@dataclass(frozen=True)
class Column:
    """Numbers, times or labels, with what a NumPy array cannot hold."""

    #: Zoned times are in UTC. Integers with missing values are masked, so that they stay exact.
    values: NDArray[Any]
    #: The time zone, if all times have the same one.
    zone: datetime.tzinfo | None = None
    #: Each row's UTC offset in seconds, if the times have several zones.
    utc_offsets: Floats | None = None
    is_categorical: bool = False

    @property
    def is_zoned(self) -> bool:
        return self.zone is not None or self.utc_offsets is not None

    @property
    def has_text(self) -> bool:
        return self.values.dtype.kind in "OUST"


def is_instance(value: object, library: str, *class_names: str) -> bool:
    """`isinstance` for a library that may not be imported, in which case it is false."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in class_names))


def is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    if value is None or value is np.ma.masked or (pandas is not None and value is pandas.NA):
        return True
    # NaN and NaT differ from themselves.
    return isinstance(value, float | np.generic | datetime.date) and bool(value != value)  # noqa: PLR0124


def convert_time(value: Any) -> Any:
    """Converts a date or a duration to NumPy's type, in UTC. Any other value is returned unchanged."""
    if is_instance(value, "pandas", "Timestamp", "Timedelta"):
        return value.to_numpy()
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return np.datetime64(value.astimezone(datetime.timezone.utc).replace(tzinfo=None))
    if isinstance(value, datetime.date):
        return np.datetime64(value)
    return np.timedelta64(value) if isinstance(value, datetime.timedelta) else value


def _read_times(cells: list[Any], first: Any) -> Column:
    """`cells` has None for each missing value, and `first` is a cell that is present."""
    not_a_time = type(convert_time(first))("NaT", "s")
    times = [not_a_time if cell is None else convert_time(cell) for cell in cells]
    for row, time in enumerate(times):
        if type(time) is not type(not_a_time):
            raise TypeError(f"a column of times has {cells[row]!r} at row {row}")
    zones = [getattr(cell, "tzinfo", None) for cell in cells if cell is not None]
    if all(zone == zones[0] for zone in zones):
        return Column(np.array(times), zone=zones[0])
    offsets = [cell.utcoffset() if isinstance(cell, datetime.datetime) else None for cell in cells]
    return Column(np.array(times), utc_offsets=np.array([o.total_seconds() if o else 0.0 for o in offsets]))


def _read_objects(array: NDArray[Any]) -> Column:
    """Converts Python objects to times or numbers, unless any is text."""
    cells = [None if is_missing(cell) else cell for cell in array.flat]
    present = [cell for cell in cells if cell is not None]
    if present and isinstance(present[0], _TIME_TYPES):
        column = _read_times(cells, present[0])
        return replace(column, values=column.values.reshape(array.shape))
    if any(isinstance(cell, str | bytes) for cell in present):
        return Column(array)
    if present and all(isinstance(cell, numbers.Integral) for cell in present):
        integers = np.array([0 if cell is None else int(cell) for cell in cells])
        if integers.dtype.kind in "iu":
            return _mask_integers(integers.reshape(array.shape), [cell is None for cell in cells])
    floats = np.array([np.nan if cell is None else cell for cell in cells], dtype=np.float64)
    return Column(floats.reshape(array.shape))


def _mask_integers(integers: Any, mask: Any) -> Column:
    return Column(np.ma.MaskedArray(integers, mask) if np.any(mask) else np.asarray(integers))


def _read_pandas(values: Any) -> Column:
    dtype = values.dtype
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        objects = np.asarray(values.astype(object))
        is_plain = dtype.categories.dtype.kind in "iufMm"
        return replace(_read_objects(objects) if is_plain else Column(objects), is_categorical=True)
    if is_instance(dtype, "pandas", "PeriodDtype"):
        return Column(np.asarray(values.array.to_timestamp()))
    if is_instance(dtype, "pandas", "DatetimeTZDtype"):
        return Column(np.asarray(values.array.tz_convert(None)), zone=dtype.tz)
    if isinstance(dtype, np.dtype) or dtype.kind not in "iufb" or not values.hasnans:
        return read_column(np.asarray(values))
    if dtype.kind in "iu":
        return _mask_integers(values.to_numpy(dtype=f"{dtype.kind}8", na_value=0), np.asarray(values.isna()))
    return Column(values.to_numpy(dtype=np.float64, na_value=np.nan))


def _read_polars(values: Any) -> Column:
    if values.dtype.is_integer() and values.null_count() > 0:
        return _mask_integers(values.fill_null(0).to_numpy(), values.is_null().to_numpy())
    zone_name = getattr(values.dtype, "time_zone", None)
    zone = datetime.timezone.utc if zone_name == "UTC" else zone_name and zoneinfo.ZoneInfo(zone_name)
    is_categorical = is_instance(values.dtype, "polars", "Categorical", "Enum")
    return replace(read_column(values.to_numpy()), zone=zone, is_categorical=is_categorical)


def _read_masked(values: Any) -> Column:
    kind = values.dtype.kind
    if kind in "iu":
        return _mask_integers(values.data, np.ma.getmaskarray(values))
    if kind in "Mm":
        return Column(values.filled(values.dtype.type("NaT", "s")))
    if kind in "fb":
        return Column(values.astype(np.float64).filled(np.nan))
    return read_column(values.tolist())


def read_column(values: Any) -> Column:
    if is_instance(values, "pandas", "Series", "Index"):
        return _read_pandas(values)
    if is_instance(values, "pandas.api.extensions", "ExtensionArray"):
        return _read_pandas(sys.modules["pandas"].Series(values))
    if is_instance(values, "polars", "Series"):
        return _read_polars(values)
    if isinstance(values, np.ma.MaskedArray):
        return _read_masked(values)
    array = np.asarray(values)
    return _read_objects(array) if array.dtype == object else Column(array)


def convert_to_floats(array: NDArray[Any], name: str) -> Floats:
    """Missing values become NaN. The result shares the array's memory where it can."""
    if array.dtype.kind not in "iufb":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    floats: Floats = np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    # A field of a packed record array cannot be read in place.
    return floats if floats.flags.aligned and not any(step % 8 for step in floats.strides) else floats.copy()


def read_floats(values: Any, name: str) -> Floats:
    """One float for each row, with NaN where it is missing."""
    array = read_column(values).values
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but its shape is {array.shape}")
    return convert_to_floats(array, name)


def compute_utc_offsets(times: NDArray[Any], zone: datetime.tzinfo) -> Floats:
    """The zone's offset at each UTC time, in seconds."""

    def look_up_offsets(seconds: NDArray[np.int64]) -> Floats:
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
        offsets = ((epoch + datetime.timedelta(0, s)).astimezone(zone).utcoffset() for s in seconds.tolist())
        return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])

    seconds = np.where(np.isnat(times), 0, times.astype("datetime64[s]").astype(np.int64))
    # A lookup is slow, so rows are looked up singly only on the days when the offset changes.
    days, day_indices = np.unique(seconds // SECONDS_PER_DAY, return_inverse=True)
    at_start, at_end = (look_up_offsets((days + shift) * SECONDS_PER_DAY) for shift in (0, 1))
    offsets, is_changing = at_start[day_indices], (at_start != at_end)[day_indices]
    offsets[is_changing] = look_up_offsets(seconds[is_changing])
    return offsets
