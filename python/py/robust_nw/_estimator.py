"""The scikit-learn regressor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from . import _core, _plot
from ._columns import Floats, convert_to_floats, is_instance, read_column, read_floats
from ._errors import decode_error
from ._flags import decode_flags
from ._inputs import Table
from ._settings import (
    Blur,
    Columns,
    Distance,
    Progress,
    Seasonality,
    create_builder,
    list_declared_kinds,
    wrap_callback,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Result = TypeVar("_Result")
#: The fitted attributes that may take as long as a fit to compute.
_COMPUTED_ATTRIBUTES = frozenset(
    {
        "blur_",
        "cleaned_",
        "correlation_",
        "cross_validated_error_",
        "degrees_of_freedom_",
        "fitted_",
        "flags_",
        "importances_",
        "noise_",
        "residuals_",
        "scores_",
        "seasonal_periods_",
        "sigma_",
        "threshold_",
    }
)


def _read_target(y: Any) -> Floats:
    values = read_column(y).values
    floats = convert_to_floats(values, "y") if isinstance(values, np.ma.MaskedArray) else values
    return read_floats(column_or_1d(floats, warn=True), "y")


class Band(NamedTuple):
    """Pointwise limits, one of each for every row of X."""

    lower: Floats
    upper: Floats


class Explanation(NamedTuple):
    """For each fitted row, its forecast from the other good rows and the readings that would pass."""

    expected: Floats
    min_accepted: Floats
    max_accepted: Floats


class RobustNW(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel regression that finds its outliers, drops them, and fits the rest.

    X may hold numbers, dates, durations and labels. Times count in seconds. A row with NaN, NaT or
    null in X or y is left out, and a missing value in a query gives NaN. A duration is a timedelta, a
    pandas offset of fixed length, or text such as "3h".

    Parameters
    ----------
    kernel : str
        "triangular", "uniform", "epanechnikov", "biweight", "triweight", "tricube", "cosine" or "gaussian".
    blur : "auto", "local", number, timedelta, or one of those last two for each column
        The half-width of the window, or the Gaussian's standard deviation. For a category, the weight
        of other labels. "auto" cross-validates it, and "local" then varies it along x.
    degree : 0, 1, 2 or "auto"
        Of the polynomial that is fitted in each window.
    neighbors : int, optional
        Take the distance to this nearest row as the blur.
    columns : list or dict, optional
        The kind of each column, or of those named: "continuous", "category", or the length of a period.
        Text and categorical columns are categories by default. On zoned times, a period of whole days
        follows the local clock.
    noise : "auto", "independent" or "correlated"
        Whether the noise carries over from row to row.
    empty_window : "nearest", "nan" or "error"
        What a window without rows gives.
    floor : int, optional
        Thin windows grow to reach this many rows: 3 for a chosen blur, and otherwise 0.
    screening : "default", "paper" or "off"
        How outliers are found. "paper" is the bare rule r² > 2σ².
    threshold : float, optional
        The score beyond which a row is a suspect. By default it is about 4 to 8.
    direction : "both", "up" or "down"
        The side of the curve on which rows may be outliers.
    noise_floor : float
        The minimum standard deviation of the noise, in the units of y.
    valid_range : (low, high), optional
        A reading outside it is always dropped. Either end may be None.
    longest_burst : int or duration, optional
        The longest run of rows that can count as one fault: 12 by default.
    seasonality : "auto", "none", or one or more periods
        The cycles of a series, which the screening and `cleaned_` use. "auto" finds at most one.
    max_gap : number or duration, optional
        The longest gap that `cleaned_` imputes. By default, the longer of 24 rows and two periods.
    factor, passes : optional
        The 2 of r² > 2σ², and the maximum number of passes of that rule.
    progress : callable, optional
        Gets a `Progress` during long work, perhaps on another thread. It cancels the work by raising.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> y = np.sin(X[:, 0] / 20)
    >>> y[40] = -9999
    >>> RobustNW().fit(X, y).outliers_.tolist()
    [40]
    """

    def __init__(
        self,
        kernel: str = "triangular",
        blur: Blur = "auto",
        degree: int | str = 0,
        *,
        neighbors: int | None = None,
        columns: Columns = None,
        noise: str = "auto",
        empty_window: str = "nearest",
        floor: int | None = None,
        screening: str = "default",
        threshold: float | None = None,
        direction: str = "both",
        noise_floor: float = 0.0,
        valid_range: Sequence[float | None] | None = None,
        longest_burst: int | Distance | None = None,
        seasonality: Seasonality = "auto",
        max_gap: Distance | None = None,
        factor: float | None = None,
        passes: int | None = None,
        progress: Callable[[Progress], object] | None = None,
    ) -> None:
        self.kernel = kernel
        self.blur = blur
        self.degree = degree
        self.neighbors = neighbors
        self.columns = columns
        self.noise = noise
        self.empty_window = empty_window
        self.floor = floor
        self.screening = screening
        self.threshold = threshold
        self.direction = direction
        self.noise_floor = noise_floor
        self.valid_range = valid_range
        self.longest_burst = longest_burst
        self.seasonality = seasonality
        self.max_gap = max_gap
        self.factor = factor
        self.passes = passes
        self.progress = progress

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An older pickle lacks the newer parameters, which take their defaults.
        super().__setstate__(vars(RobustNW()) | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __dir__(self) -> list[str]:
        # scikit-learn reads every listed attribute to show a model, so the computed ones are not listed.
        names = object.__dir__(self)
        return [name for name in names if name not in _COMPUTED_ATTRIBUTES and hasattr(self, name)]

    def _read_table(self, X: Any) -> Table:
        if not is_instance(X, "pandas", "DataFrame") and not is_instance(X, "polars", "DataFrame"):
            # For scikit-learn's own messages about shapes and sparse input. The values are read below.
            is_numeric = getattr(X, "dtype", np.dtype(float)).kind != "O"
            checked = check_array(X, dtype=None, ensure_all_finite=False, estimator=self, input_name="X")
            X = X if isinstance(X, list | tuple | np.ma.MaskedArray) or not is_numeric else checked
        return Table.read(X)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> RobustNW:
        """Screen the rows and fit the rest. A row's noise variance is taken to be inverse to its weight."""
        self.__dict__.pop("_model", None)
        table = self._read_table(X)
        validate_data(self, X, y, skip_check_array=True)
        readings = _read_target(y)
        weights = None if sample_weight is None else read_floats(sample_weight, "sample_weight")
        if weights is not None and not weights.any():
            raise ValueError("every sample weight is zero")
        settings, kinds = self.get_params(deep=False), list_declared_kinds(self.columns, table.names)
        progress, scales = wrap_callback(settings.pop("progress")), table.infer_scales(kinds)
        points = table.encode_columns(scales)
        builder = create_builder(settings, points, scales, kinds, table.names)
        self._model = _core.Model.fit(builder, points, readings, weights, progress)
        self._scales = scales
        return self

    @property
    def _fitted_model(self) -> _core.Model:
        check_is_fitted(self)
        return self._model

    def _encode_queries(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = self._read_table(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return table.encode_columns(self._scales)

    def _evaluate_at(self, method: Callable[..., _Result], X: Any, *arguments: Any) -> _Result:
        queries = self._encode_queries(X)
        try:
            return method(self._model, queries, *arguments, wrap_callback(self.progress))
        except ValueError as error:
            raise decode_error(error, self._scales) from None

    def predict(self, X: Any) -> Floats:
        """The curve at each row of X."""
        return self._evaluate_at(_core.Model.predict, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², without the rows that have a missing value in X, y or the weights."""
        has_x, readings = ~np.isnan(self._encode_queries(X)).any(axis=1), _read_target(y)
        weights = (
            np.ones(len(readings)) if sample_weight is None else read_floats(sample_weight, "sample_weight")
        )
        check_consistent_length(has_x, readings, weights)
        is_present = has_x & ~np.isnan(readings) & ~np.isnan(weights)
        return float(
            r2_score(readings[is_present], self.predict(X)[is_present], sample_weight=weights[is_present])
        )

    def confidence_band(self, X: Any, level: float = 0.95) -> Band:
        """A pointwise interval for the true curve."""
        return Band(*self._evaluate_at(_core.Model.confidence_band, X, level))

    def prediction_band(self, X: Any, level: float = 0.95) -> Band:
        """A pointwise interval for a new good reading."""
        return Band(*self._evaluate_at(_core.Model.prediction_band, X, level))

    def standard_errors(self, X: Any) -> Floats:
        """The standard error of the curve, without its smoothing bias."""
        return self._evaluate_at(_core.Model.standard_errors, X)

    def slopes(self, X: Any) -> Floats:
        """The gradient, with a value for each column. Along times it is per second."""
        return self._evaluate_at(_core.Model.slopes, X)

    def support(self, X: Any) -> Floats:
        """The weight in each window, in rows at its centre. Under about 1, the curve is extrapolating."""
        return self._evaluate_at(_core.Model.support, X)

    def blur_at(self, X: Any) -> Floats:
        """The blur of each column there, where it varies."""
        return self._evaluate_at(_core.Model.blur_at, X)

    def score_rows(self, X: Any, y: Any) -> Floats:
        """The outlier scores of new rows, as in `scores_`."""
        return self._evaluate_at(_core.Model.score_rows, X, read_floats(y, "y"))

    def explain_rows(self) -> Explanation:
        """The reason for each row's flag, in the units of y."""
        return Explanation(*self._fitted_model.explain_rows(wrap_callback(self.progress)))

    def summary(self) -> str:
        """A few lines on the fit, the noise, and which columns matter."""
        return self._fitted_model.summary()

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Draw the readings, the outliers, and the curve with its band. It needs matplotlib.

        With several columns, the readings are drawn against the fit.
        """
        model, name = self._fitted_model, str(getattr(self, "feature_names_in_", ["x"])[0])
        is_curve = len(self._scales) == 1 and self._scales[0].labels is None
        return _plot.draw_fit(model, (self._scales[0], name) if is_curve else None, level, ax)

    @property
    def outliers_(self) -> NDArray[np.intp]:
        """The indices of the dropped rows, ascending."""
        return self._fitted_model.outliers()

    @property
    def flags_(self) -> NDArray[np.object_]:
        """A word for each row.

        Rows that are "out_of_range", "sentinel", "spike" or "burst" are dropped. Those that are "suspect",
        "flat_line" or "level_shift" are kept, but may be faults. The others are "good", "missing" or "masked".
        """
        return decode_flags(self._fitted_model.get_flags(wrap_callback(self.progress)))

    @property
    def cleaned_(self) -> Floats:
        """Each reading if it was kept, and otherwise its best estimate. NaN in a gap over `max_gap`."""
        return self._fitted_model.get_cleaned_values(wrap_callback(self.progress))

    @property
    def seasonal_periods_(self) -> Floats:
        """The periods that the screening used, in seconds for times."""
        return self._fitted_model.get_seasonal_periods()

    @property
    def missing_(self) -> NDArray[np.intp]:
        """The indices of the rows that were left out as missing."""
        return self._fitted_model.missing()

    @property
    def scores_(self) -> Floats:
        """Each row's signed residual, in local standard deviations of the noise."""
        return self._fitted_model.scores(wrap_callback(self.progress))

    @property
    def threshold_(self) -> float:
        """The score beyond which a row was a suspect."""
        return self._fitted_model.threshold()

    @property
    def fitted_(self) -> Floats:
        """The curve at each row."""
        return self._fitted_model.fitted(wrap_callback(self.progress))

    @property
    def residuals_(self) -> Floats:
        """y minus the curve at each row."""
        return self._fitted_model.residuals(wrap_callback(self.progress))

    @property
    def blur_(self) -> Floats:
        """The blur of each column, in seconds for times. It is 1e307 for one that has dropped out."""
        return self._fitted_model.blur()

    @property
    def degree_(self) -> int:
        """The degree in use."""
        return self._fitted_model.degree()

    @property
    def noise_(self) -> str:
        """What the noise was taken to be: "independent" or "correlated"."""
        return self._fitted_model.noise()

    @property
    def correlation_(self) -> float:
        """The noise's correlation between neighbouring rows."""
        return self._fitted_model.correlation()

    @property
    def sigma_(self) -> float:
        """The root mean squared residual of the kept rows."""
        return self._fitted_model.sigma()

    @property
    def cross_validated_error_(self) -> float:
        """The root mean squared error in predicting a kept row from the others."""
        return self._fitted_model.cross_validated_error()

    @property
    def degrees_of_freedom_(self) -> float:
        """From 1 for a constant to the number of rows for a curve through all of them."""
        return self._fitted_model.degrees_of_freedom()

    @property
    def importances_(self) -> Floats:
        """The fraction by which the cross-validated error rises without each column."""
        return self._fitted_model.importances()

    @property
    def dropped_columns_(self) -> NDArray[np.intp]:
        """The indices of the columns that explain nothing."""
        return self._fitted_model.dropped_columns()
