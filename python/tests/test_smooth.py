import datetime
import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robust_nw
from robust_nw import RobustNW, smooth


def test_docstrings_run():
    for module in (robust_nw._estimator, robust_nw._live, robust_nw._smooth):
        result = doctest.testmod(module)
        assert result.attempted > 0 and result.failed == 0


def test_readme_runs(tmp_path):
    blocks = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.DOTALL
    )
    assert blocks
    script = tmp_path / "readme.py"
    script.write_text("".join(blocks))
    runpy.run_path(str(script))


def test_matches_estimator(wave):
    x, y = wave
    result, model = smooth(y), RobustNW().fit(x[:, None], y)
    assert_array_equal(result["fitted"], model.fitted_)
    assert_array_equal(result["score"], model.scores_)
    assert result["outlier"].nonzero()[0].tolist() == [50]


def pack_records(values):
    records = np.zeros(len(values), dtype=[("flag", "u1"), ("value", "f8")])
    records["value"] = values
    return records["value"]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        pack_records,
        pd.Series,
        pl.Series,
        lambda values: values.astype(np.int16),
        lambda values: values.astype(np.uint64),
        lambda values: values.astype(np.float32),
        lambda values: values.astype(">f8"),
        lambda values: values.astype(np.longdouble),
        lambda values: values.astype(object),
        lambda values: values[::-1].copy()[::-1],
        lambda values: np.stack([values, values], axis=1)[:, 0],
        lambda values: pd.Series(values).astype("Int64"),
        lambda values: pd.Series(values, dtype="float64[pyarrow]"),
    ],
)
def test_accepts_every_numeric_container(wave, convert):
    x, y = wave[0], np.round(100 * wave[1]) + 200
    assert_array_equal(smooth(convert(y), convert(x))["fitted"], smooth(y, x)["fitted"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: [None if np.isnan(value) else value for value in y],
        lambda y: np.ma.masked_equal(np.nan_to_num(y, nan=-1e9), -1e9),
        lambda y: pd.Series(y).astype("Float64"),
        lambda y: pd.Series(y).astype("Float64").astype(object),
        lambda y: pl.Series(y, nan_to_null=True),
    ],
)
def test_accepts_every_missing_value(wave, convert):
    y = np.where(np.arange(300) % 100 == 0, np.nan, wave[1])
    for name in ("fitted", "score"):
        assert_array_equal(np.asarray(smooth(convert(y))[name]), smooth(y)[name])


HOURS = pd.date_range("2024-03-25", periods=300, freq="h", tz="Europe/Berlin")


@pytest.mark.parametrize(
    "times",
    [
        HOURS,
        pd.Series(HOURS),
        list(HOURS),
        [time.astimezone(ZoneInfo("Europe/Berlin")) for time in HOURS.to_pydatetime()],
        HOURS.tz_convert(None).to_numpy().astype("datetime64[h]"),
        HOURS.tz_convert(None).to_period("h"),
        HOURS - HOURS[0],
        pl.Series(HOURS),
    ],
)
@pytest.mark.parametrize("blur", [datetime.timedelta(hours=6), np.timedelta64(6, "h"), pd.Timedelta("6h")])
def test_accepts_times_across_daylight_saving(wave, times, blur):
    assert_allclose(smooth(wave[1], times, blur=blur)["fitted"], smooth(wave[1], blur=6)["fitted"], atol=1e-9)


def test_nanoseconds_and_days_and_months(wave):
    y, start = wave[1], 1_715_558_400_000_000_000
    expected = smooth(y, blur=6)["fitted"]
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(300)]
    for x, blur in [
        (start + np.arange(300), 6),
        ((start + np.arange(300)).astype("datetime64[ns]"), np.timedelta64(6, "ns")),
        (days, datetime.timedelta(6)),
        (pl.Series(days), datetime.timedelta(6)),
    ]:
        assert_allclose(smooth(y, x, blur=blur)["fitted"], expected, atol=1e-9)
    assert smooth(y, np.arange(300).astype("datetime64[M]"))["outlier"].nonzero()[0].tolist() == [50]


def test_uses_and_keeps_pandas_index(wave):
    order = np.random.default_rng(0).permutation(300)
    series = pd.Series(wave[1], index=HOURS.where(np.arange(300) != 7)).iloc[order]
    result = smooth(series)
    assert result.index.equals(series.index) and result.index[result["outlier"]].tolist() == [HOURS[50]]
    assert result["fitted"].isna().sum() == 1

    named = pd.Series(wave[1], index=[f"r{row}" for row in range(300)])
    assert smooth(named)["outlier"].idxmax() == "r50"
    assert isinstance(smooth(pl.Series(wave[1])), pl.DataFrame)


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "y has inf at row 1", {"y": [1, np.inf]}),
        (ValueError, "x has 2 rows but y has 3", {"x": [1, 2]}),
        (ValueError, "no usable rows", {"y": []}),
        (ValueError, "one dimension", {"y": [[[1, 2]]]}),
        (ValueError, "the weight at row 2 is -1", {"weights": [1, 1, -1]}),
        (ValueError, "`kernel` must be one of triangular", {"kernel": "square"}),
        (ValueError, "the blur for column 0 is -1", {"blur": -1}),
        (ValueError, '"auto", got 3', {"degree": 3}),
        (ValueError, "`floor` must be a non-negative integer, got -1", {"floor": -1}),
        (ValueError, "different indexes", {"y": pd.Series([1, 2]), "x": pd.Series([1, 2], index=[1, 0])}),
        (TypeError, "y must hold real numbers", {"y": ["a", "b"]}),
        (TypeError, "y must hold real numbers", {"y": [1j, 2j]}),
        (TypeError, "x holds text", {"x": ["2024-01-01", "2024-01-02", "2024-01-03"]}),
        (TypeError, "holds no times", {"blur": datetime.timedelta(1)}),
        (TypeError, "no setting 'span'", {"span": 0.3}),
    ],
)
def test_reports_invalid_input(error, message, arguments):
    with pytest.raises(error, match=re.escape(message)):
        smooth(**{"y": [1.0, 2.0, 3.0], **arguments})


def test_runs_without_optional_dependencies():
    hide = "import sys; sys.modules.update(pandas=None, polars=None, matplotlib=None)"
    use = "import robust_nw as r; r.smooth([1, None, 3]); r.RobustNW().fit([[1], [2]], [1, 2]); r.Live().push(1, 2)"
    assert subprocess.run([sys.executable, "-c", f"{hide}; {use}"], check=False).returncode == 0
