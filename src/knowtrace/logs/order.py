"""The order of answers, from numbers or times."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, listed, quoted
from knowtrace.kernels.arrays import Integers
from knowtrace.logs.source import Source

_LOOKS_LIKE_DATE = (
    r"^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})(T|,? |$)"
)
_CLOCKS = (" %H:%M:%S", "T%H:%M:%S%.f", " %H:%M:%S%.f", "",
           "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M", "T%H:%M",
           " %I:%M:%S%.f %p", " %I:%M %p", " %H:%M:%S%.f UTC", "T%H:%M%#z", ", %H:%M:%S", ", %I:%M:%S %p")  # fmt: skip
_PLAIN_DATES = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %B %Y",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%B %d %Y",
)
_DAY_FIRST = tuple(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%y", "%Y"))
_MONTH_FIRST = tuple(f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in ("%y", "%Y"))
_ISO_TIME = re.compile(r"[1-9]\d{3}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d{3}|\.\d{6})?(Z?)")
_YEAR_LAST = r"^\d\d?[-/.]\d\d?[-/.]\d"


def usual_order(column: pl.Series) -> pl.Series | None:
    """Numbers or times, where they are that already or are all written in one of the ways that programs use."""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column.fill_nan(None) if column.dtype.is_float() else column
    if column.dtype != pl.String:
        return None
    if found := _ISO_TIME.fullmatch(first := column.first(ignore_nulls=True) or ""):  # type: ignore[arg-type]
        # Polars parses a fraction of fixed length seven times as fast as one of any length.
        fraction = f".%{len(found[2]) - 1}f" if found[2] else ""
        spelling = f"%Y-%m-%d{found[1]}%H:%M:%S{fraction}{found[3]}"
        parsed = column.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).dt.replace_time_zone(None)
    else:
        parsed = (
            column.cast(pl.Float64, strict=False).fill_nan(None)
            if "." in str(first)
            else column.cast(pl.Int64, strict=False)
        )
    return parsed if parsed.null_count() == column.null_count() else None


def read_order(column: pl.Series, source: Source, day_first: bool | None) -> list[pl.Series]:
    """The column as numbers or times. Where day and month could be swapped, both readings."""
    if (usual := usual_order(column)) is not None:
        return [usual]
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise KnowtraceError(
            f"{source.name}: column {quoted(column.name)} must hold numbers or times to give the order."
        )

    texts = column.cast(pl.String).str.strip_chars()
    texts = texts.set(texts.is_in(["", "NA", "N/A", "NaN", "NaT", "NULL", "null", "None"]).fill_null(False), None)
    sample = texts.drop_nulls().head(100)
    if not sample.str.contains(_LOOKS_LIKE_DATE).any():
        readings = [texts.cast(pl.Int64, strict=False)]
        if readings[0].null_count() > texts.null_count():
            decimals = texts.str.replace(",", ".", literal=True) if source.decimal_commas else texts
            readings = [decimals.cast(pl.Float64, strict=False).fill_nan(None)]
    elif sample.str.contains(_YEAR_LAST).any():
        conventions = {None: (_DAY_FIRST, _MONTH_FIRST), True: (_DAY_FIRST,), False: (_MONTH_FIRST,)}[day_first]
        readings = [_as_times(texts, (*dates, *_PLAIN_DATES)) for dates in conventions]
    else:
        readings = [_as_times(texts, _PLAIN_DATES)]

    if whole := [reading for reading in readings if reading.null_count() == texts.null_count()]:
        return whole
    row = int((min(readings, key=pl.Series.null_count).is_null() & texts.is_not_null()).arg_true()[0])
    raise KnowtraceError(
        f"{source.name}: column {quoted(column.name)} gives the order, but {quoted(texts[row])} in "
        f"{source.place(row)} cannot be read like the rest. Write all as plain numbers (1234.5) or all as times "
        "(2024-03-31 14:05:00), or keep the rows' order with --no-order (in Python, order=False)."
    )


def _as_times(texts: pl.Series, dates: Collection[str]) -> pl.Series:
    """Parse with each spelling that the first unread value has, until none is left or none fits."""

    def parsed(values: pl.Series, spelling: str) -> pl.Series:
        times = values.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
        times = times.dt.replace_time_zone(None)  # Those with an offset are in UTC by now.
        return times.set((times.dt.year() < 1000).fill_null(False), None)  # %Y would take 31/01/24 for the year 31.

    times = pl.Series(texts.name, dtype=pl.Datetime("us")).extend_constant(None, len(texts))
    spellings = [date + clock for date in dates for clock in _CLOCKS]
    while len(unread := (times.is_null() & texts.is_not_null()).arg_true()):
        first = texts.gather(unread[:1])
        spelling = next((spelling for spelling in spellings if not parsed(first, spelling).has_nulls()), None)
        if spelling is None:
            break
        spellings.remove(spelling)
        times = times.scatter(unread, parsed(texts.gather(unread), spelling))
    return times


def sort_keys(order: pl.Series) -> Integers:
    """int64 values that sort as `order` does."""
    values = order.to_physical()
    if values.dtype in (pl.UInt64, pl.Int128, pl.UInt128):
        values = values.rank("dense")
    if not values.dtype.is_float():
        keys: Integers = values.cast(pl.Int64).to_numpy(writable=True)
        return keys
    bits = (values.cast(pl.Float64).to_numpy() + 0.0).view(np.int64)  # Adding zero turns -0.0 into 0.0.
    return np.asarray(np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits), np.int64)


def ask_about_dates(source: Source, unused: list[str]) -> None:
    """A column of dates that nothing uses may be the true order of the rows."""
    if not unused:
        return
    dated = []
    for column in source.read(unused, rows=200):
        values = column.drop_nulls()
        if column.dtype in (pl.Date, pl.Datetime):
            dated += [column.name] * (len(values) > 0)
        elif isinstance(column.dtype, pl.String | pl.Categorical):
            dated += [column.name] * (2 * values.cast(pl.String).str.contains(_LOOKS_LIKE_DATE).sum() > len(values))
    if dated:
        raise KnowtraceError(
            f"{source.name}: no column is set as the order, but there are dates in {listed(dated)}. To sort by them, "
            f"use --order {quoted(dated[0])}; to keep the rows' order, --no-order (in Python, order=, order=False)."
        )
