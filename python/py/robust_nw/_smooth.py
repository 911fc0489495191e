"""Cleans one series, or several that share their x, in one call."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import Floats, convert_to_floats, is_instance, read_column
from ._errors import decode_error
from ._flags import decode_flags
from ._index import infer_x
from ._inputs import Table
from ._settings import Progress, Settings, create_builder, list_declared_kinds, wrap_callback

if TYPE_CHECKING:
    from typing_extensions import Unpack


def smooth(
    y: Any,
    x: Any = None,
    *,
    weights: Any = None,
    level: float | None = None,
    progress: Callable[[Progress], object] | None = None,
    **settings: Unpack[Settings],
) -> Any:
    """Fit a curve to readings, and find the bad ones.

    Parameters
    ----------
    y : list, array, series or data frame
        The readings. NaN, None and null mean missing. A data frame or a 2-D array has a series in each
        column; they are fitted separately and in parallel.
    x : list, array, series or data frame, optional
        Where each row was taken: numbers, dates or durations, in one column or several. By default it is
        y's index or coordinate if that holds numbers or times, and otherwise the row number. An index
        whose meaning is unclear is refused.
    weights : array, optional
        A weight for each row, or for each reading. 0 keeps a reading out of the fit.
    level : float, optional
        The confidence level of a pointwise band for the curve, such as 0.95.
    progress, **settings
        As for `RobustNW`.

    Returns
    -------
    dict, or a data frame if y is a series
        "fitted", "score", "outlier", "flag" and "cleaned", and with `level` also "lower" and "upper".
        Each has y's shape, and is a data frame if y is. A pandas result has y's index. See
        `RobustNW.flags_` and `RobustNW.cleaned_`.

    Examples
    --------
    >>> result = smooth([1.0, 1.1, 1.2, 1.3, 99.0, 1.5, 1.6, 1.7, 1.8])
    >>> result["outlier"].nonzero()[0].tolist()
    [4]
    """
    if x is None and type(y).__module__.startswith(("dask.dataframe", "dask_expr")):
        raise TypeError("y is a Dask collection, whose index is not loaded; call `y.compute()`, or pass `x`")
    _check_indexes(y, x=x, weights=weights)
    readings, series_names = _read_series(y, "y")
    table = Table.read(_find_default_x(y, len(readings)) if x is None else x)
    kinds = list_declared_kinds(settings.get("columns"), table.names)
    if (
        len(kinds) == 1
        and kinds[0] is None
        and (table.columns[0].has_text or table.columns[0].is_categorical)
    ):
        raise TypeError(
            'x holds text or labels; convert it to numbers or dates, or pass columns=["category"]'
        )
    scales = table.infer_scales(kinds)
    points = table.encode_columns(scales)
    try:
        columns = _core.smooth(
            create_builder(settings, points, scales, kinds, table.names),
            points,
            readings,
            None if weights is None else _read_weights(weights, readings.shape[1]),
            level,
            series_names,
            wrap_callback(progress),
        )
    except ValueError as error:
        raise decode_error(error, scales) from None
    result = {name: values.T if series_names else values[0] for name, values in columns}
    return _package_result(result | {"flag": decode_flags(result["flag"])}, y)


def _check_indexes(y: Any, **others: Any) -> None:
    for name, other in others.items():
        are_indexed = all(is_instance(value, "pandas", "Series", "DataFrame") for value in (y, other))
        if are_indexed and not other.index.equals(y.index):
            raise ValueError(f"{name} and y have different indexes; align them, or pass arrays")
    weights = others["weights"]
    are_frames = all(is_instance(value, "pandas", "DataFrame") for value in (y, weights))
    if are_frames and not weights.columns.equals(y.columns):
        raise ValueError("weights and y have different columns; align them, or pass arrays")


def _find_default_x(y: Any, row_count: int) -> Any:
    index = None
    if is_instance(y, "pandas", "Series", "DataFrame"):
        index = infer_x(y.index)
    elif is_instance(y, "xarray", "DataArray"):
        first, *others = y.dims
        times = [
            name
            for name, coordinate in y.coords.items()
            if coordinate.ndim > 0 and coordinate.dtype.kind in "Mm"
        ]
        if times and first not in times:
            advice = "transpose y" if times[0] in others else "pass it as `x`"
            raise ValueError(f"y's rows run along {first!r}, but its times are {times[0]!r}; {advice}")
        index = infer_x(y.get_index(first))
    return np.arange(row_count, dtype=np.float64) if index is None else index


def _read_series(values: Any, name: str) -> tuple[Floats, list[str] | None]:
    """A matrix with a series in each column, and their names unless `values` has one dimension."""
    if is_instance(values, "pandas", "DataFrame") or is_instance(values, "polars", "DataFrame"):
        table = Table.read(values)
        names = [f"column {column_name!r} of {name}" for column_name in table.names]
        floats = [
            convert_to_floats(column.values, label)
            for column, label in zip(table.columns, names, strict=True)
        ]
        array = np.stack(floats).T if floats else np.empty((len(values), 0))
    else:
        array = convert_to_floats(read_column(values).values, name)
        if array.ndim == 1:
            return array[:, np.newaxis], None
        names = [f"column {index} of {name}" for index in range(array.shape[1] if array.ndim == 2 else 0)]
    if not names:
        raise ValueError(
            f"{name} must have one dimension, or two with at least one column, but its shape is {array.shape}"
        )
    return array, names


def _read_weights(weights: Any, series_count: int) -> Floats:
    matrix, _ = _read_series(weights, "weights")
    if matrix.shape[1] not in (1, series_count):
        raise ValueError(f"weights has {matrix.shape[1]} columns but y has {series_count}")
    return matrix


def _package_result(result: dict[str, NDArray[Any]], y: Any) -> Any:
    pandas: Any = sys.modules.get("pandas")
    polars: Any = sys.modules.get("polars")
    if is_instance(y, "pandas", "Series"):
        return pandas.DataFrame(result, index=y.index, copy=False)
    if is_instance(y, "polars", "Series"):
        return polars.DataFrame(result, nan_to_null=True)
    if is_instance(y, "pandas", "DataFrame"):
        return {
            name: pandas.DataFrame(values, y.index, y.columns, copy=False) for name, values in result.items()
        }
    if is_instance(y, "polars", "DataFrame"):
        return {
            name: polars.DataFrame(dict(zip(y.columns, values.T, strict=True)), nan_to_null=True)
            for name, values in result.items()
        }
    return result
