"""The number of rows that a window should have, and when a table is late."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError
from mlw_plugins.sources.windows.cutting import read_length
from mlw_plugins.timeline.schedule import read_holidays
from mlw_plugins.timeline.volume import Volume

MONDAY = pd.Timestamp("2024-01-01")
WEEK = [1000] * 5 + [300, 0]
SHOP_DAY = [0] * 9 + [40] * 8 + [0] * 7


class Table:
    """Its ``reference`` counts are taken as normal."""

    def __init__(self, reference, window="1d", start=MONDAY, **settings):
        self.step, self.now = pd.Timedelta(window.replace("d", "D")), pd.Timestamp(start)
        self.volume = Volume(read_length(window), **settings)
        self.load(reference, "reference")

    def load(self, counts, decision=None):
        kinds = []
        for n_rows in map(int, counts):
            span = self.now, self.now + self.step
            kinds.append(getattr(self.volume.judge(*span, n_rows), "kind", None))
            self.volume.add(*span, n_rows, decision)
            self.now += self.step
        return kinds

    def stale(self, n_windows):
        starts = pd.date_range(self.now, periods=n_windows, freq=self.step)
        outage = self.volume.stale((str(start), start, start + self.step) for start in starts)
        return outage and outage.message.split()[5]


@pytest.mark.parametrize("n_days", [2, 7, 30])
@pytest.mark.parametrize(("n_rows", "kind"), [(400, "large"), (2000, "large"), (50, "small"), (0, "missing")])
def test_a_wrong_load_is_an_outage_and_so_is_its_repeat(n_days, n_rows, kind):
    assert Table([200] * n_days).load([n_rows, 200, n_rows, 190]) == [kind, None, kind, None]


def test_the_limits_are_the_table_s_own_for_that_day_of_the_week():
    assert Table(WEEK * 4).load([300, 1000, 700, 1000, 1000, 1000, 500]) == [
        *["small", None, "small", None, None, "large", None]
    ]
    wild = 1000 * np.random.default_rng(0).lognormal(0, 0.3, 60)
    assert Table([*wild, 1000, 1000]).load([700]) == [None]


def test_the_first_weekend_may_differ_and_binds_no_later_one():
    assert Table([200] * 5).load([60, 200] + [200] * 21) == [None] * 23


def test_the_message_gives_the_usual_count():
    table = Table(WEEK * 4 + WEEK[:5])
    message = table.volume.judge(table.now, table.now + table.step, 600).message
    assert message == "The window has 600 rows, where about 300 are usual."


@pytest.mark.parametrize(("size", "noise"), [(40, 0), (1000, 0.05), (1000, 0.12)])
def test_a_growing_table_is_quiet_and_its_doubled_days_are_not(size, noise):
    rng = np.random.default_rng([size, 1])
    means = size * np.tile([1, 1, 1, 1, 1.3, 0.6, 0.6], 100) * 1.003 ** np.arange(700)
    counts = rng.poisson(means * rng.lognormal(0, noise, 700))
    table, false, caught = Table(counts[:7]), 0, 0
    for n_rows in counts[7:]:
        caught += table.volume.judge(table.now, table.now + table.step, 2 * n_rows) is not None
        false += table.load([n_rows]) != [None]
    assert (false <= 7, caught >= 0.93 * 693) == (True, True), (false, caught)


@pytest.mark.parametrize(("n_rows", "kind"), [(400, "large"), (80, "small"), (0, "missing")])
def test_a_fault_that_lasts_never_becomes_usual(n_rows, kind):
    assert Table([200] * 14).load([n_rows] * 70 + [200] * 7 + [n_rows]) == [kind] * 70 + [None] * 7 + [kind]


def test_a_weekday_that_stays_missing_is_an_outage_until_that_is_accepted():
    table, without_monday = Table([200] * 14), [0] + [200] * 6
    assert table.load(without_monday * 9)[::7] == ["missing"] * 9
    table.load([0], "accepted")
    assert table.load([200] * 6 + without_monday) == [None] * 13


def test_one_empty_weekend_is_a_habit_and_one_empty_wednesday_is_not():
    week = [200, 200, 0, 200, 200, 0, 0]
    assert Table(week).load(week) == [None, None, "missing", *[None] * 4]


def test_after_accepting_a_level_the_old_one_is_an_outage():
    table = Table([200] * 14)
    table.load([400])
    table.load([400], "accepted")
    assert table.load([400, 400, 200]) == [None, None, "small"]


@pytest.mark.parametrize(("later", "kinds"), [([40, 40, 200], [None, None, "large"]), ([200, 40], [None, "small"])])
def test_the_window_after_one_accepted_window_shows_which_level_holds(later, kinds):
    table = Table([200] * 14)
    table.load([40], "accepted")
    assert table.load(later) == kinds


def test_dismissing_allows_that_much_and_no_more():
    table = Table([200] * 14)
    table.load([400], "dismissed")
    assert table.load([200, 400, 1000, 80]) == [None, None, "large", "small"]


def test_min_share_replaces_the_limit_for_dips():
    assert Table([200] * 14, min_share=0.2).load([30, 50, 2000]) == ["small", None, "large"]


def test_an_hour_is_missing_in_a_shop_s_day_but_not_at_night():
    day = [*SHOP_DAY[:12], 0, *SHOP_DAY[13:]]
    assert Table(SHOP_DAY * 2, "1h").load(day) == [None] * 12 + ["missing"] + [None] * 11


def test_an_hour_that_often_lapses_is_not_expected():
    early = [*SHOP_DAY[:16], 0, *SHOP_DAY[17:]]
    table = Table(SHOP_DAY * 7 + (early + SHOP_DAY) * 3 + SHOP_DAY * 2, "1h")
    assert table.load(early) == [None] * 24


@pytest.mark.parametrize("n_weeks", [1, 2, 6])
def test_a_part_time_feed_is_stale_on_its_next_day(n_weeks):
    table = Table([0, 60, 0, 0, 60, 0, 0] * n_weeks + [0, 60])
    assert (table.stale(2), table.stale(3)) == (None, str((table.now + 2 * table.step).date()))


def test_a_monthly_feed_is_stale_when_its_longest_pause_is_well_past():
    table = Table(([500] + [0] * 29) * 4 + [500])
    assert (table.stale(35), table.stale(50)) == (None, str(table.now.date()))


@pytest.mark.parametrize("n_rows", [0, 3])
def test_an_accepted_tiny_day_leaves_staleness_on(n_rows):
    table = Table([120] * 6)
    table.load([n_rows], "accepted")
    assert table.stale(1) == "2024-01-08"


@pytest.mark.parametrize("holidays", ["GB", "gb-eng", [date(2024, 3, 29), "2024-04-01"]])
def test_holidays_may_be_empty_or_small_but_not_doubled(holidays):
    def table():
        return Table([200] * 25, start="2024-03-04", holidays=read_holidays(holidays))

    assert table().load([0, 200, 200, 20, 20]) == [None] * 4 + ["small"]
    assert table().load([400]) == ["large"]
    assert (table().stale(1), table().stale(2)) == (None, "2024-03-30")


def test_a_week_with_a_holiday_may_lose_a_day_and_no_more():
    def kinds(n_rows, holidays):
        return Table([1000] * 30, "7d", holidays=read_holidays(holidays)).load([n_rows])

    assert [kinds(700, None), kinds(700, ["2024-07-30"]), kinds(400, ["2024-07-30"])] == [["small"], [None], ["small"]]


@pytest.mark.parametrize("value", ["Narnia", "GB-XX", "", "2024-12-25", ["25/12/2024"], [None], 7, True])
def test_bad_holidays_are_refused(value):
    with pytest.raises(InputError, match="Use a country's code"):
        read_holidays(value)
