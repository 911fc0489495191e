"""Flags, seasons, cleaned values and durations."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from robust_nw import RobustNW, smooth

TIMES = pd.date_range("2025-01-01", periods=480, freq="h")
TRUTH = 100 + 10 * np.sin(np.arange(480) * 2 * np.pi / 24)


@pytest.fixture
def load():
    y = TRUTH + np.random.default_rng(0).normal(0, 0.5, 480)
    y[100] += 30
    y[200:206] -= 25
    y[300:308] = np.nan
    return pd.Series(y, TIMES)


def test_smooth_flags_and_cleans(load):
    result = smooth(load)
    assert result["flag"].iloc[[99, 100, 200, 300]].tolist() == ["good", "spike", "burst", "missing"]
    assert result["cleaned"].iloc[99] == load.iloc[99]
    np.testing.assert_allclose(result["cleaned"].iloc[[100, 203, 304]], TRUTH[[100, 203, 304]], atol=1)
    assert smooth(load.to_frame("a"))["flag"]["a"].tolist() == result["flag"].tolist()
    assert smooth(pl.Series(load.to_numpy()))["flag"].dtype == pl.String


@pytest.mark.parametrize("max_gap", ["7h", datetime.timedelta(hours=7), pd.offsets.Hour(7)])
def test_max_gap_takes_any_duration(load, max_gap):
    assert smooth(load, max_gap=max_gap)["cleaned"].isna().sum() == 8


def test_longest_burst_takes_duration(load):
    pd.testing.assert_frame_equal(smooth(load, longest_burst="3h"), smooth(load, longest_burst=3))


@pytest.mark.parametrize(
    ("seasonality", "expected"),
    [("auto", [1]), ("none", []), ("1d", [1]), (["1d", datetime.timedelta(7)], [1, 7]), ("1d,7d", [1, 7])],
)
def test_reports_seasonal_periods(load, seasonality, expected):
    model = RobustNW(seasonality=seasonality).fit(TIMES.to_frame(), load)
    assert (model.seasonal_periods_ / 86400).tolist() == expected


def test_estimator_explains_flags(load):
    model = RobustNW().fit(TIMES.to_frame(), load)
    explanation = model.explain_rows()
    is_accepted = (explanation.min_accepted <= load) & (load <= explanation.max_accepted)
    np.testing.assert_array_equal(is_accepted, model.flags_ == "good")
    np.testing.assert_array_equal(model.cleaned_, smooth(load)["cleaned"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seasonality": [-1]}, "seasonal period at index 0"),
        ({"seasonality": "daily"}, "`seasonality` must be"),
        ({"max_gap": 0}, "`max_gap` must be positive"),
    ],
)
def test_refuses_invalid_settings(load, settings, message):
    with pytest.raises(ValueError, match=message):
        smooth(load, **settings)


def test_labels_do_not_depend_on_row_order():
    rng = np.random.default_rng(0)
    rows = np.arange(800)
    X = pd.DataFrame({"site": [f"site{row % 40}" for row in rows], "t": rows // 40})
    y = np.sin(7.0 * (rows % 40)) + rows / 400 + rng.normal(0, 0.3, 800)
    order = rng.permutation(800)
    shuffled = RobustNW().fit(X.iloc[order], y[order])
    np.testing.assert_array_equal(shuffled.scores_, RobustNW().fit(X, y).scores_[order])
