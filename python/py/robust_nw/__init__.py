"""Robust Nadaraya–Watson kernel regression: the curve and the bad rows, with nothing to tune.

`smooth` cleans series, `RobustNW` is a scikit-learn regressor, and `Live` screens a feed as it arrives.
"""

from ._estimator import Band, Explanation, RobustNW
from ._live import Live, Reading
from ._settings import Progress
from ._smooth import smooth

__all__ = ["Band", "Explanation", "Live", "Progress", "Reading", "RobustNW", "smooth"]
