import datetime as dt

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch.data.reading.times import parse_times
from graphrec_torch.errors import InputError

MOMENT = dt.datetime(2011, 3, 14, 15, 30, tzinfo=dt.UTC)
SECONDS = int(MOMENT.timestamp())
SPELLINGS = [
    *("2011-03-14 15:30", "2011-03-14T15:30:00Z", "2011-03-14T16:30:00.000+01:00"),
    *("2011-03-14 15:30:00 UTC", "2011/03/14 15:30", "20110314T153000", "20110314153000"),
    *("14/03/2011 15:30", "14.03.11 15:30", "3/14/2011 3:30 PM", "14 Mar 2011 15:30"),
    *("March 14, 2011 3:30 PM", "Mon, 14 Mar 2011 10:30:00 -0500", "14-Mar-11 15:30"),
    *("2011-03-14 16:30:00 GMT+1", "2011-03-14 10:30 UTC-05:00", f"{SECONDS},0"),
    *(SECONDS, SECONDS * 10**3, SECONDS * 10**6, SECONDS * 10**9, float(SECONDS)),
    *(str(SECONDS), f"{SECONDS}000", f"{SECONDS}.0", MOMENT, MOMENT.replace(tzinfo=None)),
]


@pytest.mark.parametrize("cell", SPELLINGS, ids=str)
@pytest.mark.parametrize("gap", [[], [None]])
def test_every_spelling_of_a_moment_is_that_moment(cell, gap):
    times = parse_times(pd.Series([cell, *gap]))
    assert str(times.dtype) == "datetime64[us, UTC]"
    assert times[0] == MOMENT
    assert times.count() == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["2011-03-14T17:30:00+02:00", "2011-03-14T15:30:00", "2011-03-14 15:30Z"],
        ["2011-03-14 15:30", "14/03/2011 15:30", "14 March 2011 15:30"],
        [SECONDS, SECONDS * 1000, SECONDS],
    ],
)
def test_spellings_may_mix_in_one_column(cells):
    assert parse_times(pd.Series(cells, index=[1, 1, 0])).tolist() == [MOMENT] * 3


@pytest.mark.parametrize(
    "cell", ["2011", 2011, 20110101, "2011-01", dt.date(2011, 1, 1), "1/1/2011"]
)
def test_a_cut_off_may_be_a_year_a_month_or_a_day(cell):
    assert parse_times(pd.Series([cell]))[0] == dt.datetime(2011, 1, 1, tzinfo=dt.UTC)


@given(
    st.lists(st.dates(dt.date(1980, 1, 1), dt.date(2060, 1, 1)), max_size=5),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y"]),
)
def test_one_clear_date_settles_the_order_for_the_whole_column(dates, pattern):
    dates = [dt.date(2011, 4, 3), *dates, dt.date(2011, 4, 30)]
    times = parse_times(pd.Series([date.strftime(pattern) for date in dates]))
    assert times.dt.date.tolist() == dates


@pytest.mark.parametrize(
    ("cell", "time_format", "expected"),
    [
        ("03/04/2011", "day_first", "2011-04-03"),
        ("03/04/2011", "month_first", "2011-03-04"),
        ("03/04/2011", "%d/%m/%Y", "2011-04-03"),
        ("40616.5", "excel", "2011-03-14 12:00"),
        (40616, "s", "1970-01-01 11:16:56"),
    ],
)
def test_an_ambiguous_time_needs_the_option(cell, time_format, expected):
    with pytest.raises(InputError, match=r"data\.time_format"):
        parse_times(pd.Series([cell]))
    assert parse_times(pd.Series([cell]), time_format)[0] == pd.Timestamp(expected, tz="UTC")


@pytest.mark.parametrize(
    "cells",
    [
        ["2011-03-14", "2011-02-30"],
        ["2011-03-14", "2011-13-01"],
        ["2011-03-14", "now"],
        ["2011-03-14", "10:30"],
        ["2011-03-14", "2011-03-14 10:30 EST"],
        ["14/03/2011", "03/14/2011"],
        ["1300000000", "inf"],
    ],
    ids=str,
)
def test_a_cell_that_is_no_time_is_named(cells):
    with pytest.raises(InputError, match=f"'{cells[1]}' .*data.time_format"):
        parse_times(pd.Series(cells))
