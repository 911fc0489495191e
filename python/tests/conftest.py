import matplotlib
import numpy as np
import pytest

matplotlib.use("agg")


@pytest.fixture
def wave():
    """x, and a noisy wave with a spike at row 50."""
    x = np.arange(300.0)
    y = np.sin(x / 20) + np.random.default_rng(0).normal(0, 0.05, len(x))
    y[50] += 5
    return x, y
