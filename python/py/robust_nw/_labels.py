"""Matches labels across types, and refuses text that is really numbers or dates."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np

from ._columns import Column, convert_time, is_missing

_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""\s*( \d{{4}}[-/](0?[1-9]|1[0-2])([-/]\d\d?)? | \d\d?([-/.])\d\d?\4\d\d(\d\d)? | \d\d?:\d\d
    | (\w{{3}},?\s)?(\d\d?[-\s]{_MONTH}[-\s]\d\d+ | {_MONTH}\s\d\d?,?\s\d{{4}}) ) ($|[T\s:])""",
    re.VERBOSE | re.IGNORECASE,
)
_MISSING_WORDS = {"", "?", ".", "-", "--", "na", "n/a", "nan", "null", "none", "missing"}


def normalize_label(label: Any) -> Hashable:
    """A key that is equal for the same time in any type or unit."""
    time = convert_time(label)
    if isinstance(time, np.datetime64 | np.timedelta64):
        seconds = time.astype(f"{time.dtype.kind}8[s]")
        return time.dtype.kind, int(seconds.astype(np.int64)), (time - seconds) / np.timedelta64(1, "ns")
    return label  # type: ignore[no-any-return]


def list_labels(column: Column) -> list[Hashable]:
    """Each row's label, or None where it is missing."""
    if column.values.dtype.kind in "Mm":
        times, indices = np.unique(column.values, return_inverse=True)
        labels = [None if np.isnat(time) else normalize_label(time) for time in times]
        return [labels[index] for index in indices.tolist()]
    return [
        cell if type(cell) is str else None if is_missing(cell) else normalize_label(cell)
        for cell in column.values.tolist()
    ]


def _describe_type(label: Hashable) -> str:
    return "text" if isinstance(label, str | bytes) else "a time" if isinstance(label, tuple) else "a number"


def check_label_types(labels: list[Hashable], fitted_labels: Collection[Hashable], name: str) -> None:
    """Refuses labels that could never equal a fitted one, such as 0 for "0"."""
    expected = {_describe_type(label) for label in fitted_labels}
    for label in dict.fromkeys(labels):
        if expected and label is not None and _describe_type(label) not in expected:
            raise TypeError(
                f"{name} has {_describe_type(label)} at row {labels.index(label)}, {label!r}, "
                f"but each fitted label is {' or '.join(sorted(expected))}"
            )


def is_number(label: Hashable) -> bool:
    return (
        _NUMBER.fullmatch(label) is not None
        if isinstance(label, str)
        else isinstance(label, int | float | np.number)
    )


def is_date_text(label: Hashable) -> bool:
    return isinstance(label, str) and _DATE.match(label) is not None


def check_inferred_labels(labels: list[Hashable], name: str) -> None:
    """Refuses to take a column for a category if it holds dates as text, or numbers with some text among them."""
    distinct = [label for label in dict.fromkeys(labels) if label is not None]
    advice = 'or give its kind as "category" in `columns`'
    dates = [label for label in distinct if is_date_text(label)]
    if 2 * len(dates) > len(distinct):
        raise TypeError(f"{name} holds dates as text, such as {dates[0]!r}; convert them to dates, {advice}")
    numbers = [label for label in distinct if is_number(label)]
    words = [label for label in distinct if not is_number(label)]
    if not 0 < len(words) < len(numbers):
        return
    # Digits beside letters, such as "1", "2" and "X", are ordinary labels.
    has_measurements = any(not isinstance(number, str) or not number.isdigit() for number in numbers)
    if has_measurements or all(str(word).strip().lower() in _MISSING_WORDS for word in words):
        raise TypeError(
            f"{name} holds numbers, but {words[0]!r} at row {labels.index(words[0])}; "
            f"convert the column to numbers with NaN for missing values, {advice}"
        )
