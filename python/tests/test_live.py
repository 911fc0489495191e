import pickle

import numpy as np
import pandas as pd
import pytest

from robust_nw import Live


def test_pushing_extending_and_resuming_agree(wave):
    x, y = wave
    live = Live(delay=12)
    readings = [reading for reading in map(live.push, x, y) if reading] + live.finish()
    assert [reading.row for reading in readings if reading.outlier] == [50]
    assert [(reading.x, reading.y) for reading in readings] == list(zip(x, y, strict=True))

    live = Live(delay=12)
    first = live.extend(x[:100], y[:100])
    live = pickle.loads(pickle.dumps(live))
    assert live.push(x[100], y[100]) == readings[88]
    rest = live.extend(x[101:], y[101:])
    assert [*first["fitted"], readings[88].fitted, *rest["fitted"]] == [
        reading.fitted for reading in readings[:-12]
    ]
    assert live.finish() == readings[-12:]


def test_times_and_missing_values(wave):
    times = list(pd.date_range("2024-03-31", periods=300, freq="min", tz="Europe/London"))
    times[0], y = pd.NaT, [None if row == 9 else value for row, value in enumerate(wave[1])]
    live = Live(valid_range=(None, 3))
    readings = list(map(live.push, times, y))
    assert [reading.x for reading in readings if reading.outlier] == [times[50]]
    assert np.isnan(readings[0].fitted) and np.isnan(readings[9].score)


def test_refused_rows_leave_filter_unchanged():
    live = Live()
    live.push(5, 1.0)
    with pytest.raises(ValueError, match="x is 4 at row 2, after 6"):
        live.extend([6, 4], [1, 1])
    with pytest.raises(TypeError):
        live.push("7", 1.0)
    assert live.push(5.5, 1.0).row == 1
    live.finish()
    with pytest.raises(ValueError, match="finished"):
        live.push(9, 1.0)
    with pytest.raises(ValueError, match="`delay` must be a non-negative integer, got -1"):
        Live(delay=-1)
