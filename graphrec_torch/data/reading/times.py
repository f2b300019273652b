"""Times as people and programs write them, to UTC."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from graphrec_torch.data.reading.cells import STRING, refuse
from graphrec_torch.errors import InputError

UTC = pd.DatetimeTZDtype("us", "UTC")
_MICROSECONDS = {"s": 10**6, "ms": 10**3, "us": 1, "ns": 1e-3, "excel": 86_400 * 10**6}
_ORDERS = ("day_first", "month_first")
_EXCEL_1970 = 25_569
_LAST_SECOND = 253_402_300_799  # of the year 9999
_DAY_AND_MONTH = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
_UNREADABLE = "is not a time. Correct it, or give the pattern, as in data.time_format=%d/%m/%Y."


def check_time_format(time_format: str | None) -> None:
    if time_format not in (None, *_MICROSECONDS, *_ORDERS) and "%" not in str(time_format):
        choices = ", ".join([*_ORDERS, *_MICROSECONDS])
        raise InputError(
            f"data.time_format must be one of {choices}, or a pattern such as %d/%m/%Y; "
            f"not {time_format!r}."
        )


def parse_times(series: pd.Series, time_format: str | None = None) -> pd.Series:
    """Times in UTC, from dates, ISO text, epoch numbers or other text that has one reading.

    `time_format` is `day_first`, `month_first`, a unit (`s`, `ms`, `us`, `ns`, `excel`) or a
    `strptime` pattern. A time with no zone is in UTC, and an empty cell stays missing.
    """
    check_time_format(time_format)
    if pd.api.types.is_datetime64_any_dtype(series):
        return pd.to_datetime(series, utc=True).astype(UTC)
    if time_format and "%" in time_format:
        times = _by_pattern(_text(series), time_format)
    elif (numbers := _numbers(series)) is not None:
        times = _from_numbers(numbers, series, time_format)
    else:
        times = _from_text(_text(series), time_format)
    if times.hasnans:
        refuse(times.isna() & _text(series).notna(), series, "timestamp", _UNREADABLE)
    return times.rename(series.name)


def row_times(index: pd.Index) -> pd.Series:
    """The order of the rows as their time: row n, counted from 0, at n seconds after 1970."""
    return parse_times(pd.Series(np.arange(len(index)), index), "s")


def join_date(year: pd.Series, month: pd.Series, day: pd.Series) -> pd.Series:
    """Text for `parse_times` from three columns."""
    month, day = (_text(part).str.pad(2, fillchar="0") for part in (month, day))
    return _text(year) + "-" + month + "-" + day


def join_clock(dates: pd.Series, clock: pd.Series) -> pd.Series:
    """Add a column of times of day, if that is what it holds and the dates have none."""
    days, hours = _text(dates), _text(clock)
    if days.str.contains(":").any() or not hours.dropna().str.match(r"\d\d?:\d\d").all():
        return dates
    return (days + " " + hours).fillna(days)


def _text(series: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(series):
        series = series.convert_dtypes()  # so that 2011.0 is written 2011
    return series.astype(STRING).str.strip().replace("", None)


def _numbers(series: pd.Series) -> pd.Series | None:
    """The cells as numbers, if they all are."""
    if pd.api.types.is_numeric_dtype(series):
        return series
    text = pa.array(series if series.dtype == STRING else _text(series))
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(kind)  # a cast that fails still visits every cell
            return pd.Series(
                text.cast(kind).to_numpy(zero_copy_only=False), series.index, copy=False
            )
    if _text(series.iloc[:100]).str.fullmatch(r"\d{5,},\d+").any():
        return _numbers(_text(series).str.replace(",", ".", regex=False))
    return None


def _from_numbers(numbers: pd.Series, cells: pd.Series, unit: str | None) -> pd.Series:
    whole = pd.api.types.is_signed_integer_dtype(numbers) and not numbers.hasnans
    values = numbers.to_numpy("int64") if whole else numbers.to_numpy("float64", na_value=np.nan)
    if numbers.isna().all():
        return pd.Series(pd.NaT, numbers.index, UTC)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if unit not in _MICROSECONDS:
        for pattern, digits in (("%Y", 0), ("%Y%m%d", 4), ("%Y%m%d%H%M%S", 10)):
            if 1900 * 10**digits <= low and high < 2100 * 10**digits:
                return _by_pattern(_text(numbers), pattern)
        if low >= _EXCEL_1970 and high < 2 * _EXCEL_1970:
            way_out = "may count days or seconds. Set data.time_format=excel or data.time_format=s."
            refuse(numbers.notna(), cells, "timestamp", way_out)
    if unit == "excel":
        values, unit = np.round((values - _EXCEL_1970) * 86_400.0), "s"
    if unit in _MICROSECONDS:
        scale = np.float64(_MICROSECONDS[unit])
    else:  # each unit's times from 1973 to 5138 have a size of their own
        sizes = np.abs(values) if low < 0 or low < 1e11 <= high or high >= 1e14 else high
        scale = np.array([1e6, 1e3, 1, 1e-3])[np.searchsorted([1e11, 1e14, 1e17], sizes, "right")]
    if max(-low, high) * scale.max() > _LAST_SECOND * 1e6:
        refuse(np.abs(values * scale) > _LAST_SECOND * 1e6, cells, "timestamp", _UNREADABLE)
    if whole and values.dtype.kind == "i" and scale.min() >= 1:
        micros = (values * scale.astype("int64")).view("datetime64[us]")
    else:
        micros = np.round(values * scale).astype("datetime64[us]")
    return pd.Series(micros, numbers.index, copy=False).dt.tz_localize("UTC")


def _from_text(text: pd.Series, order: str | None) -> pd.Series:
    cells = pa.array(text)
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)
            micros = cells.cast(kind).to_numpy(zero_copy_only=False)
            return pd.Series(micros, text.index).dt.tz_localize("UTC")

    day_first = _is_day_first(text, order)
    # Without a year, pandas would fill in the blanks from today's date.
    dated = text.str.contains(
        r"^\d\d?[-/. ]+\w+[-/. ]+\d\d|\b\d{4}\b.*[-/. ]|[-/. ]\d{4}\b|^\d{8}T"
    )
    refuse(~dated.fillna(True), text, "timestamp", _UNREADABLE)
    known = text.str.replace(_DAY_AND_MONTH, r"\2/\1/\3" if day_first else r"\1/\2/\3", regex=True)
    # pandas would read GMT+1 as POSIX does: an hour behind.
    known = known.str.replace(r"(?:GMT|UTC) ?([-+]\d)", r"\1", regex=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pattern = guess_datetime_format(known.dropna().iloc[0])
    times = _by_pattern(known, pattern or "mixed")
    if pattern and (rest := known.where(times.isna())).count():
        times = times.fillna(_by_pattern(rest, "mixed"))
    return times


def _is_day_first(text: pd.Series, order: str | None) -> bool:
    """Whether `03/04/2011` is in April, as the option or the column's other dates show."""
    if order in _ORDERS:
        day_first = order == "day_first"
    else:
        dates = text.str.replace(_DAY_AND_MONTH + ".*", r"\1/\2", regex=True)
        pairs = [re.fullmatch(r"(\d\d?)/(\d\d?)", date) for date in dates.dropna().unique()]
        numbers = [(int(pair[1]), int(pair[2])) for pair in pairs if pair]
        day_first = any(first > 12 for first, _ in numbers)
        if all(max(pair) <= 12 for pair in numbers) and any(a != b for a, b in numbers):
            way_out = (
                "may have the day or the month first. "
                "Set data.time_format=day_first or data.time_format=month_first."
            )
            refuse(dates.str.fullmatch(r"\d\d?/\d\d?").fillna(False), text, "timestamp", way_out)
    above_12 = r"(?:1[3-9]|[2-9]\d)"
    no_month = rf"\d\d?[-/.] ?{above_12}[-/.]" if day_first else rf"{above_12}[-/.] ?\d"
    way_out = "has day and month the other way round from data.time_format or the other rows."
    refuse(text.str.match(no_month).fillna(False), text, "timestamp", way_out)
    return day_first


def _by_pattern(text: pd.Series, pattern: str) -> pd.Series:
    if pattern == "mixed":  # pandas 2 drops a zone such as EST, which is not the same everywhere
        zone = text.str.contains(r"\d ?(?:[AP]M )?[A-Z]{3,5}\b") & ~text.str.contains("UTC|GMT")
        text = text.mask(zone.fillna(False))
    codes, distinct = text.factorize()
    try:
        times = pd.to_datetime(distinct, format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"data.time_format={pattern} is not a valid pattern: {error}.") from None
    return pd.Series(times.astype(UTC).array.take(codes, allow_fill=True), text.index)
