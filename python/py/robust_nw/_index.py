"""Takes x from a pandas index, or refuses an index whose meaning is unclear."""

from __future__ import annotations

from typing import Any

from ._labels import is_date_text, is_number

_ADVICE = "pass `x`, such as the times, or `x=range(len(y))` for the row numbers"


def infer_x(index: Any) -> Any:
    """The index's times or numbers, or None if it only names the rows."""
    if index.nlevels > 1:
        index = _select_level(index)
    if index.inferred_type == "categorical":
        index = index.astype(object)
    if index.inferred_type == "interval":
        index = type(index)(index.tolist()).mid
    kind = index.inferred_type
    if kind in ("integer", "integer-na"):
        present = index.dropna()
        if not (present.is_monotonic_increasing or present.is_monotonic_decreasing):
            raise ValueError(
                "y has an integer index that neither increases nor decreases, as is left over from "
                f"`sort_values` or `concat`; {_ADVICE}"
            )
    elif kind in ("string", "bytes", "boolean", "empty") and index.dtype.kind not in "iufMm":
        distinct = index.dropna().unique()[:100].tolist()
        values = [
            label
            for label in distinct
            if isinstance(label, str) and (is_date_text(label) or is_number(label))
        ]
        if 2 * len(values) > len(distinct):
            raise TypeError(
                f"y's index holds dates or numbers as text, such as {values[0]!r}; convert it, or {_ADVICE}"
            )
        return None
    elif kind == "time" or kind.startswith("mixed") and kind != "mixed-integer-float":
        raise TypeError(f"y's index holds {kind} values, such as {index[0]!r}; {_ADVICE}")
    return index


def _select_level(index: Any) -> Any:
    """The one level of a MultiIndex that varies, such as the time within a group of (site, time)."""
    levels = [index.get_level_values(number) for number in range(index.nlevels)]
    varying = [level for level in levels if level.nunique() > 1]
    if len(varying) > 1:
        names = [level.name for level in varying]
        raise ValueError(
            f"y's index varies in several levels, {names}; group by all but one of them, or {_ADVICE}"
        )
    return varying[0] if varying else levels[-1]
