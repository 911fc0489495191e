"""Converts keyword arguments to the library's settings."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np

from . import _core
from ._columns import Floats
from ._inputs import Scale, convert_to_seconds

Distance: TypeAlias = float | str | datetime.timedelta | np.timedelta64
Blur: TypeAlias = Distance | Sequence[Distance]
Seasonality: TypeAlias = Distance | Sequence[Distance] | None
Columns: TypeAlias = Sequence[Distance] | Mapping[Hashable, Distance] | None


class Progress(NamedTuple):
    """A report from running work."""

    #: "Screening", "BlurSearch" or "Evaluating".
    stage: str
    #: The trial fits made so far.
    trials: int
    #: The points finished in the pass under way, and all of its points; 0 between passes.
    done: int
    total: int


class _CommonSettings(TypedDict, total=False):
    screening: str
    threshold: float | None
    direction: str
    noise_floor: float
    valid_range: Sequence[float | None] | None
    factor: float | None
    passes: int | None


class ScreeningSettings(_CommonSettings, total=False):
    longest_burst: int | None


class Settings(_CommonSettings, total=False):
    longest_burst: int | Distance | None
    kernel: str
    blur: Blur
    neighbors: int | None
    degree: int | str
    noise: str
    empty_window: str
    floor: int | None
    columns: Columns
    seasonality: Seasonality
    max_gap: Distance | None


def wrap_callback(
    progress: Callable[[Progress], object] | None,
) -> Callable[[str, int, int, int], object] | None:
    return None if progress is None else lambda *report: progress(Progress(*report))


def _encode_distance(value: Any, scale: Scale, setting: str) -> Any:
    seconds = convert_to_seconds(value)
    if seconds is not None and not scale.is_time:
        raise TypeError(f"{setting} is a duration, {value}, but its column of x holds no times")
    return value if seconds is None else seconds


def _encode_blur(blur: Any, scales: Sequence[Scale]) -> Any:
    if blur is None or (isinstance(blur, str) and convert_to_seconds(blur) is None):
        return blur
    blurs = list(blur) if np.ndim(blur) > 0 else [blur] * len(scales)
    if len(blurs) != len(scales):
        raise ValueError(f"`blur` has {len(blurs)} values for {len(scales)} columns")
    return [_encode_distance(blur, scale, "`blur`") for blur, scale in zip(blurs, scales, strict=True)]


def _encode_seasonality(seasonality: Any, scales: Sequence[Scale]) -> list[Any] | None:
    """The periods, or None to search for one."""
    if seasonality is None or (isinstance(seasonality, str) and seasonality in ("auto", "none")):
        return None if seasonality == "auto" else []
    if len(scales) != 1:
        raise ValueError(f"`seasonality` needs one column of x, but there are {len(scales)}")
    periods = seasonality.split(",") if isinstance(seasonality, str) else np.ravel(np.asarray(seasonality))
    return [_encode_length(period, scales[0], "`seasonality`") for period in periods]


def _encode_length(value: Any, scale: Scale, setting: str) -> Any:
    if isinstance(value, str) and convert_to_seconds(value) is None:
        raise ValueError(f'{setting} must be a number or a duration such as "3h", got {value!r}')
    return _encode_distance(value, scale, setting)


def _count_burst_rows(length: Any, x: Floats, scale: Scale) -> Any:
    """A duration becomes the rows that it spans at the median spacing of x."""
    if convert_to_seconds(length) is None:
        return length
    steps = np.diff(np.unique(x[~np.isnan(x)]))
    seconds = _encode_length(length, scale, "`longest_burst`")
    if not seconds > 0:
        raise ValueError(f"`longest_burst` must be positive, got {length!r}")
    return max(1, round(seconds / np.median(steps))) if len(steps) > 0 else 1


def list_declared_kinds(columns: Columns, names: Sequence[Hashable]) -> list[Any]:
    """Each column's entry in the `columns` setting, or None."""
    kinds: list[Any] = [None] * len(names)
    if isinstance(columns, Mapping):
        for name, kind in columns.items():
            if name not in names and name not in range(len(names)):
                raise ValueError(f"`columns` names {name!r}, but those of x are {list(names)}")
            kinds[(names if name in names else range(len(names))).index(name)] = kind
    elif columns is not None:
        kinds = list(columns) if np.ndim(np.asarray(columns, dtype=object)) > 0 else [columns]
    if len(kinds) != len(names):
        raise ValueError(f"`columns` has {len(kinds)} kinds for {len(names)} columns")
    return kinds


def _encode_kind(kind: Any, scale: Scale, name: Hashable) -> Any:
    """Labels are a category by default, and a period of time is in seconds."""
    if scale.labels is None:
        return "continuous" if kind is None else _encode_distance(kind, scale, "a period")
    if kind is not None and not (isinstance(kind, str) and kind == "category"):
        raise TypeError(f"column {name!r} of x holds labels, so it can only be a category")
    return "category"


def create_builder(
    settings: Mapping[str, Any],
    x: Floats,
    scales: Sequence[Scale],
    kinds: Sequence[Any],
    names: Sequence[Hashable],
) -> _core.Builder:
    rest = dict(settings)
    screening = {name: rest.pop(name) for name in settings if name in ScreeningSettings.__optional_keys__}
    if unknown := rest.keys() - Settings.__optional_keys__:
        raise TypeError(f"there is no setting {min(unknown)!r}")
    rest["blur"] = _encode_blur(rest.get("blur"), scales)
    rest["seasonality"] = _encode_seasonality(rest.get("seasonality", "auto"), scales)
    if scales:
        rest["max_gap"] = _encode_length(rest.get("max_gap"), scales[0], "`max_gap`")
        screening["longest_burst"] = _count_burst_rows(screening.get("longest_burst"), x[:, 0], scales[0])
    rest["columns"] = [_encode_kind(*column) for column in zip(kinds, scales, names, strict=True)]
    return _core.Builder(_core.Screening(**screening), **rest)
