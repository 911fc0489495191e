"""Times one job on the files `x` and `y` here, and writes its seconds, its memory and its answer to `result`."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def job_of(name: str, x: np.ndarray, y: np.ndarray, span: float) -> Callable[[], Any]:
    if name == "boosting":
        from sklearn.ensemble import HistGradientBoostingRegressor

        return lambda: HistGradientBoostingRegressor().fit(x, y).predict(x)
    if name == "fastlowess":
        from fastlowess import Lowess

        lowess = Lowess(fraction=span, iterations=3, boundary_policy="noboundary", parallel=True)
        return lambda: lowess.fit(x[:, 0], y).y
    if name == "statsmodels":
        from statsmodels.nonparametric.smoothers_lowess import lowess

        # The shortcut that R's lowess takes by default.
        return lambda: lowess(y, x[:, 0], frac=span, delta=0.01 * np.ptp(x), return_sorted=False)

    from robust_nw import Live, RobustNW, smooth

    model = RobustNW().fit(x, y)
    return {
        "smooth": lambda: smooth(y, x[:, 0])["fitted"],
        "fit": lambda: RobustNW().fit(x, y).fitted_,
        "predict": lambda: model.predict(x),
        "band": lambda: model.confidence_band(x).lower,
        "score_rows": lambda: model.score_rows(x, y),
        "live": lambda: Live().extend(x[:, 0], y)["fitted"],
    }[name]


def main(name: str, span: float) -> None:
    y = np.fromfile("y")
    job, times = job_of(name, np.fromfile("x").reshape(len(y), -1), y, span), []
    while len(times) < 3 or (sum(times) < 1 and len(times) < 200):
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start)
    np.concatenate([[min(times), np.nan], answer]).tofile("result")


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
