import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from robust_nw import RobustNW

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "a weight is a row's precision, not a count of copies",
}


@parametrize_with_checks([RobustNW()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_passes_estimator_checks(estimator, check):
    check(estimator)


def test_works_in_pipelines_and_searches(wave):
    x, y = wave[0][:, None], np.where(wave[1] > 2, 0.6, wave[1])
    folds = KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(make_pipeline(StandardScaler(), RobustNW()), x, y, cv=folds).min() > 0.98
    search = GridSearchCV(RobustNW(), {"blur": [8, 200], "degree": [0, "auto"]}, cv=folds, n_jobs=2).fit(x, y)
    assert search.best_params_["blur"] == 8


def test_estimates_follow_the_formula():
    rng = np.random.default_rng(0)
    x, y, weights = np.asfortranarray(rng.random((80, 2))), rng.random(80), rng.random(80)
    model = RobustNW("gaussian", blur=[0.2, 0.4], screening="off").fit(x, y, sample_weight=weights)
    kernel = weights * np.exp(-0.5 * (((x[:5, None] - x) / [0.2, 0.4]) ** 2).sum(axis=2))
    assert_allclose(model.predict(x[:5]), kernel @ y / kernel.sum(axis=1), rtol=1e-9)


def test_bands_slopes_and_scores(wave):
    model, at = RobustNW(degree=1).fit(wave[0][:, None], wave[1]), np.array([[63.0], [157.0]])
    truth, inner, outer = np.sin(at[:, 0] / 20), model.confidence_band(at), model.prediction_band(at)
    assert np.all(np.diff([outer.lower, inner.lower, truth, inner.upper, outer.upper], axis=0) > 0)
    assert_allclose(model.slopes(at), np.cos(at / 20) / 20, atol=0.01)
    assert (abs(model.score_rows(at, truth + [0, 1])) > model.threshold_).tolist() == [False, True]
    assert model.support([[1e3]])[0] == 0 and model.standard_errors(at).max() < 0.05
    assert (model.degree_, model.noise_, model.outliers_.tolist()) == (1, "independent", [50])
    assert_allclose(model.fitted_ + model.residuals_, wave[1])


@pytest.mark.parametrize(
    ("settings", "outliers"),
    [
        ({"direction": "down"}, []),
        ({"threshold": 500}, []),
        ({"noise_floor": 3}, []),
        ({"screening": "paper", "factor": 100, "passes": 1}, [50]),
        ({"screening": "off", "valid_range": (None, 3)}, [50]),
        (
            {"neighbors": 20, "floor": 0, "longest_burst": 3, "noise": "correlated", "empty_window": "nan"},
            [50],
        ),
    ],
)
def test_settings_reach_the_library(wave, settings, outliers):
    assert RobustNW(**settings).fit(wave[0][:, None], wave[1]).outliers_.tolist() == outliers


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_times_and_labels_survive_pickling(frame):
    rng = np.random.default_rng(0)
    times = np.datetime64("2024-01-01T00:00", "ms") + rng.integers(0, 10**6, 900) * np.timedelta64(1, "m")
    sites = rng.choice(["north", "south"], 900)
    y = np.sin((times - times.astype("datetime64[D]")) / np.timedelta64(1, "D") * 2 * np.pi) + 2 * (
        sites == "north"
    )
    x = frame({"site": sites, "time": times, "other": rng.random(900)})
    model = RobustNW(columns={"time": datetime.timedelta(days=1)}).fit(x, y + rng.normal(0, 0.1, 900))
    assert model.dropped_columns_.tolist() == [2] and "dropped out" in model.summary()

    mornings = np.array(["2031-05-05T06:00"] * 3, dtype="datetime64[ms]")
    new = frame({"site": ["south", "north", "east"], "time": mornings, "other": [0.0] * 3})
    assert_allclose(model.predict(new), [1, 3, 2], atol=0.45)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(new), model.predict(new))
    assert_array_equal(loaded.scores_, model.scores_)


def test_refuses_corrupted_pickle(wave):
    saved = bytearray(pickle.dumps(RobustNW().fit(wave[0][:, None], wave[1])))
    saved[len(saved) // 2] ^= 1
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(saved)


def test_plots_fit(wave):
    x, y = pd.DataFrame({"$time_": pd.date_range("2024", periods=300)}), wave[1].copy()
    y[100] += 0.6
    ax = RobustNW().fit(x, y).plot()
    ax.figure.canvas.draw()
    lines = {line.get_label(): line for line in ax.lines}
    assert lines["outliers"].get_ydata().tolist() == [y[100]] and len(lines["off the scale"].get_ydata()) == 1
    assert RobustNW().fit(np.c_[wave[0], wave[0] % 7], y).plot().get_xlabel() == "fitted"
