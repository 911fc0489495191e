"""Threads, signals, forks and clusters."""

import multiprocessing
import os
import pickle
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, as_completed

from robust_nw import RobustNW, smooth

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and kill")


def generate_table(rows, column_count):
    rng = np.random.default_rng(0)
    x = rng.random((rows, column_count))
    return x, np.sin(3 * x).sum(axis=1) + rng.normal(0, 0.1, rows)


def sum_large_fit(depth=0):
    x, y = generate_table(200_000, 1)
    total = smooth(y, x)["fitted"].sum()
    if depth > 0 and (child := os.fork()) == 0:
        os._exit(int(sum_large_fit() != total))
    return total if depth == 0 or os.waitpid(child, 0)[1] == 0 else None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fits_in_forked_child():
    expected = sum_large_fit()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(sum_large_fit, [0, 1]).get(timeout=60) == [expected] * 2


def test_ctrl_c_stops_a_fit_while_other_threads_run():
    x, y = generate_table(300_000, 8)
    model = RobustNW(degree="auto", blur="local")
    # The timer's thread needs the GIL to send the signal.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(x, y)
    assert not hasattr(model, "outliers_")


class Cancelled(Exception):
    pass


def refuse_to_evaluate(progress):
    if progress.stage == "Evaluating":
        raise Cancelled


def test_callback_cancels_loaded_model():
    x, y = generate_table(5000, 3)
    model = pickle.loads(pickle.dumps(RobustNW(progress=refuse_to_evaluate).fit(x, y)))
    with pytest.raises(Cancelled):
        model.predict(x)
    assert model.set_params(progress=None).score(x, y) > 0.9


def test_cluster_matches_one_process_after_worker_loss(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/many_sensors.py"))
    rng, times = np.random.default_rng(0), pd.date_range("2024", periods=20_000, freq="15min", tz="UTC")
    for sensor in range(60):
        value = np.sin(np.arange(len(times)) / (20 + sensor)) + rng.normal(0, 0.05, len(times))
        value[sensor::1000] = -9999
        readings = pd.DataFrame({"sensor": sensor, "time": times, "value": value})
        readings.to_parquet(tmp_path / "in", partition_cols=["sensor"])
    for directory in (tmp_path / "in").iterdir():
        example["clean_sensor"](directory, tmp_path / "alone" / directory.name)
    expected = pd.read_parquet(tmp_path / "alone")
    assert len(expected) == 60 * len(times) and expected["outlier"][expected["value"] == -9999].all()

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        for name, loses_a_worker in (("whole", False), ("after_loss", True)):
            killed_pid = next(iter(client.run(os.getpid).values()))
            futures = example["clean_sensors"](client, tmp_path / "in", tmp_path / name)
            if loses_a_worker:
                next(as_completed(futures))
                os.kill(killed_pid, signal.SIGKILL)
                assert not all(future.done() for future in futures)
            assert sum(client.gather(futures)) == expected["outlier"].sum()
            pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / name), expected)
        assert killed_pid not in client.run(os.getpid).values()


def test_example_keeps_rows_whose_index_repeats(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/many_sensors.py"))
    readings = pd.DataFrame({"time": range(90), "value": np.sin(np.arange(90) / 9)}, index=np.arange(90) % 30)
    readings.to_parquet(tmp_path / "in")
    example["clean_sensor"](tmp_path / "in", tmp_path / "out")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out")[["time", "value"]], readings)


def test_predict_does_not_wait_for_a_fit_on_one_thread():
    script = """
import threading, numpy as np
from robust_nw import RobustNW
x = np.random.default_rng(0).random((500, 2))
model = RobustNW().fit(x, x[:, 0])
def predict_twice(_):
    model.predict(x)
    thread = threading.Thread(target=model.predict, args=(x,))
    thread.start()
    thread.join()
RobustNW(progress=predict_twice).fit(x, x[:, 1])
"""
    environment = {**os.environ, "RAYON_NUM_THREADS": "1"}
    assert (
        subprocess.run([sys.executable, "-c", script], env=environment, timeout=120, check=False).returncode
        == 0
    )
