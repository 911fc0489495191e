"""x is the times or numbers that the user meant, or the call is refused with the cause."""

import datetime
import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold

from robust_nw import Live, RobustNW, smooth

TIMES = pd.to_datetime("2025-03-01") + pd.to_timedelta(np.cumsum(np.arange(300) % 7 + 1), unit="h")


def test_refuses_an_unclear_index(wave):
    series = pd.Series(wave[1])
    for leftover in (series.sort_values(), pd.concat([series, series])):
        with pytest.raises(ValueError, match="pass `x`"):
            smooth(leftover)
        assert len(smooth(leftover, range(len(leftover)))) == len(leftover)
    assert_allclose(smooth(series[::-1])["fitted"][::-1], smooth(series)["fitted"])
    with pytest.raises(TypeError, match="as text"):
        smooth(series.set_axis(TIMES.astype(str)))
    with pytest.raises(TypeError, match="compute"):
        smooth(dd.from_pandas(series, npartitions=2))


def test_takes_times_from_a_multiindex_and_from_xarray(wave):
    series = pd.Series(wave[1], index=TIMES.rename("time"))
    expected = smooth(series)["fitted"]
    panel = pd.concat({"north": series, "south": series}, names=["site"])
    assert_array_equal(panel.groupby("site", group_keys=False).apply(smooth)["fitted"]["south"], expected)
    assert_array_equal(smooth(xr.DataArray(series))["fitted"], expected)
    with pytest.raises(ValueError, match="several levels"):
        smooth(panel)
    with pytest.raises(ValueError, match="transpose"):
        smooth(xr.DataArray(panel.unstack("time")))


def test_score_skips_missing_rows(wave):
    x, y = wave[0][:, None].copy(), np.where(wave[1] > 2, np.nan, wave[1])
    x[7] = np.nan
    search = GridSearchCV(RobustNW(), {"blur": [200, 8]}, cv=KFold(3, shuffle=True, random_state=0)).fit(x, y)
    assert search.best_params_ == {"blur": 8} and search.best_score_ > 0.98


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: pd.array(x, dtype="Int64"),
        lambda x: pd.Series(x, dtype="Int64"),
        pl.Series,
        list,
        lambda x: np.ma.masked_equal([value or 0 for value in x], 0),
        lambda x: np.ma.masked_equal([value or 0 for value in x], 0).astype("datetime64[ns]"),
    ],
)
def test_large_integers_with_missing_values_stay_exact(wave, convert):
    x = [None if row == 9 else 2**60 + row for row in range(300)]
    expected = smooth(wave[1], np.where(wave[0] == 9, np.nan, wave[0]))["fitted"]
    assert_allclose(smooth(wave[1], convert(x))["fitted"], expected, atol=1e-6)


def test_long_nanosecond_spans_and_large_labels_stay_distinct(wave):
    days = np.datetime64("1700-01-01") + np.arange(300) * 600
    blur = datetime.timedelta(3600)
    assert_allclose(
        smooth(wave[1], days.astype("datetime64[ns]"), blur=blur)["fitted"], smooth(wave[1], blur=6)["fitted"]
    )
    labels = np.tile([1, 2**60, 2**60 + 1], 10)[:, None]
    model = RobustNW(blur=0, columns=["category"]).fit(labels, np.tile([1, 2, 3], 10))
    assert_allclose(model.predict(labels[:3]), [1, 2, 3])


@pytest.mark.parametrize(
    "convert", [pd.Series, pl.Series, lambda times: [datetime.datetime.fromisoformat(str(t)) for t in times]]
)
def test_daily_period_follows_the_local_clock(convert):
    times = pd.date_range("2024-03-20", periods=600, freq="h", tz="Europe/Oslo")
    settings = {"columns": [datetime.timedelta(1)], "blur": 1800, "screening": "off"}
    assert_allclose(
        smooth(times.hour.to_numpy(), convert(times), **settings)["fitted"], times.hour, atol=1e-9
    )
    model = RobustNW(**settings).fit(pd.DataFrame({"t": times}), times.hour)
    assert_allclose(model.predict(pd.DataFrame({"t": times.tz_convert("UTC")})), times.hour, atol=1e-9)


@pytest.mark.parametrize(
    ("fitted", "query", "message"),
    [
        (pd.Series([1.5, 2.5, "?", 4.5], dtype=object), None, "'\\?' at row 2"),
        (["1", "2", "?", "4"], None, "'\\?' at row 2"),
        (["2025-03-01", "2025-03-02", "03/04/2025", "2025-03-05 10:00"], None, "dates as text"),
        (TIMES[:4].tz_localize("Europe/Oslo"), TIMES[:4], "without one"),
        (["0", "1", "0", "1"], [0, 1], "each fitted label is text"),
    ],
)
def test_refuses_a_misleading_column(fitted, query, message):
    with pytest.raises(TypeError, match=message):
        RobustNW().fit(pd.DataFrame({"x": fitted}), [1, 2, 3, 4]).predict(pd.DataFrame({"x": query}))


def test_date_labels_match_in_any_unit():
    dates = pd.Series(np.tile(TIMES[:3], 5))
    model = RobustNW(blur=0).fit(dates.astype("category").to_frame(), np.tile([1, 2, 3], 5))
    assert_allclose(model.predict(dates[:3].astype("datetime64[ns]").to_frame()), [1, 2, 3])


def test_errors_show_dates_and_name_settings():
    live = Live(np.int64(3))
    live.push(pd.Timestamp("2025-03-02 10:00", tz="Europe/Oslo"), 1.0)
    with pytest.raises(ValueError, match=r"2025-03-01 10:00:00\+01:00 at row 1, after 2025-03-02 10:00"):
        live.push(pd.Timestamp("2025-03-01 10:00", tz="Europe/Oslo"), 1.0)
    model = RobustNW(blur=60, empty_window="error").fit(TIMES[:3].to_frame(), [1, 2, 3])
    with pytest.raises(ValueError, match="2030-01-01"):
        model.predict(pd.to_datetime(["2030-01-01"]).to_frame())
    with pytest.raises(TypeError, match="`degree` must be the integer 0, 1 or 2"):
        smooth([1, 2, 3], degree=1.0)


def test_display_computes_nothing(wave, monkeypatch):
    model = RobustNW().fit(wave[0][:, None], wave[1])
    for name in ("scores_", "fitted_", "importances_", "threshold_"):
        monkeypatch.setattr(RobustNW, name, property(lambda _: pytest.fail("an attribute was computed")))
    assert "RobustNW" in model._repr_html_()


def test_smooths_each_column_of_a_frame(wave):
    frame = pd.DataFrame({"a": wave[1], "b": -wave[1][::-1], "dead": np.nan}, index=TIMES)
    result = smooth(frame, level=0.9)
    assert list(result) == ["fitted", "score", "outlier", "flag", "cleaned", "lower", "upper"]
    for name, values in result.items():
        assert values.shape == frame.shape and values.index.equals(frame.index)
        assert_array_equal(values["b"], smooth(frame["b"], level=0.9)[name])
        assert_array_equal(values, smooth(frame.to_numpy(), TIMES, level=0.9)[name])
    assert result["fitted"]["dead"].isna().all()
    model = RobustNW().fit(TIMES.to_frame(), frame["a"])
    assert_array_equal(result["lower"]["a"], model.confidence_band(TIMES.to_frame(), 0.9).lower)
    assert smooth(pl.from_pandas(frame))["outlier"]["a"].arg_true().to_list() == [50]
    with pytest.raises(ValueError, match="column 'b' of y: y has inf at row 0"):
        smooth(frame.assign(b=np.inf))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickle_from_0_2_keeps_its_curve():
    model, times, expected = pickle.loads((Path(__file__).parent / "fixtures/model-0.2.pickle").read_bytes())
    queries = [[datetime.datetime.fromisoformat(time)] for time in times]
    assert_allclose(model.predict(queries), expected, rtol=1e-9)
