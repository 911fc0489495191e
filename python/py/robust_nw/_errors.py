"""Rewrites the library's errors about x in the user's own values."""

from __future__ import annotations

from collections.abc import Sequence

from ._inputs import Scale


def decode_error(error: ValueError, scales: Sequence[Scale]) -> ValueError:
    """Replaces the message of an error that carries encoded values of x, and returns the error."""
    match vars(error).pop("encoded_x", None):
        case ("decreasing_x", row, values):
            value, previous = map(scales[0].format_value, values)
            error.args = (f"x is {value} at row {row}, after {previous}; it must not decrease",)
        case ("empty_window", row, values):
            point = ", ".join(scale.format_value(value) for scale, value in zip(scales, values, strict=True))
            error.args = (f"no row lies in the window of query {row}, at [{point}]",)
    return error
