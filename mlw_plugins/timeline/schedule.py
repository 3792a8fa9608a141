"""When a table gets rows: its hours, its days of the week and its holidays."""

from collections import defaultdict, deque
from collections.abc import Container
from datetime import date, time
from typing import Any, Literal

import pandas as pd

from mlw_plugins.common.errors import bad_value
from mlw_plugins.sources.windows.cutting import Length

Decision = Literal["reference", "accepted", "dismissed"] | None
Slot = tuple[Any, ...]

SIGHTINGS = 8  # Of each slot: two months of its weeks.
_DAYS_KEPT, _LAPSES = 40, 3  # An hour that lapsed this often, on any weekdays, is at the edge of the table's day.
_LONGEST_LAPSE = 4 * 3600
_WEEK = pd.Timedelta(weeks=1)


def read_holidays(value: Any) -> Container[date]:
    """The dates that a user's ``holidays`` stands for: a country such as "GB", a part of one, or a list."""
    cure = "Use a country's code, such as 'GB' or 'US-CA', or a list of dates such as 2024-12-25."
    try:
        if not isinstance(value, str):
            days = () if value is None else value
            return {pd.to_datetime(str(day), format="ISO8601").date() for day in days}
        import holidays  # It takes a tenth of a second.

        country, _, part = value.partition("-")
        if country.upper() not in holidays.list_supported_countries():
            raise ValueError(country)
        if country.upper() in ("GB", "UK") and not part:
            part = "ENG"  # Alone, it has only the days that all four nations share, and so no Easter Monday.
        return holidays.country_holidays(country.upper(), subdiv=part.upper() or None)
    except (NotImplementedError, TypeError, ValueError) as error:
        raise bad_value("holidays", value, cure) from error


def slots(start: pd.Timestamp, length: Length) -> list[Slot]:
    """A window's place in the week, and then ever wider kinds of place, which stand in until that has been seen."""
    day, clock = start.weekday(), (start.hour, start.minute)
    kind = "weekend" if day >= 5 else "weekday"
    if length.unit == "seconds":
        return [(day, clock), (kind, clock), (clock,)]
    if length.unit == "days" and length.count % 7:
        return [(day,), (kind,)] if length.count == 1 else [(day,)]
    return [()]


class Schedule:
    """Which windows should have rows. Empty nights and weekends are learnt, but an outage that lasts is not."""

    def __init__(self, length: Length, holidays: Container[date]) -> None:
        self._length, self._holidays = length, holidays
        self._had_rows: dict[Slot, deque[bool]] = defaultdict(lambda: deque(maxlen=SIGHTINGS))
        self._missing: set[Slot] = set()  # Those that had rows, and whose latest windows have none.
        self._lapsed: dict[time, deque[bool]] = defaultdict(lambda: deque(maxlen=_DAYS_KEPT))
        self._gap: list[time] = []
        self._last_load: pd.Timestamp | None = None
        self._pause = 0
        self.longest_pause = 0  # The most windows in a row that were rightly empty.

    def holiday_share(self, start: pd.Timestamp, end: pd.Timestamp) -> float:
        """How much of the window's rows its holidays can account for, if all come on five days of seven."""
        if self._holidays == set():
            return 0
        first, last = start.toordinal(), (end - pd.Timedelta(seconds=1)).toordinal()
        n_holidays = sum(date.fromordinal(day) in self._holidays for day in range(first, last + 1))
        return min(1, 7 / 5 * n_holidays / (last - first + 1))

    def expects(self, start: pd.Timestamp, end: pd.Timestamp) -> bool:
        if self.holiday_share(start, end) == 1 or sum(self._lapsed.get(start.time(), ())) >= _LAPSES:
            return False
        is_expected = True
        for seen in filter(None, map(self._had_rows.get, slots(start, self._length))):
            n_empty = seen.count(False)
            if n_empty == len(seen) == 1:
                # One empty weekend is a habit. One empty Wednesday is that only if other weekdays are empty too.
                if start.weekday() >= 5:
                    return False
                is_expected = False
            else:
                return n_empty < 2 or 3 * n_empty < len(seen)
        return is_expected

    def add(self, start: pd.Timestamp, end: pd.Timestamp, n_rows: int, is_fault: bool, decision: Decision) -> None:
        if n_rows:
            self.longest_pause = max(self.longest_pause, self._pause)
            self._last_load, self._pause = end, 0
        if self.holiday_share(start, end) == 1:
            return
        is_alive = self._last_load is not None and start - self._last_load < _WEEK
        self._pause += not (n_rows or is_fault)
        places = slots(start, self._length)
        if self._length.unit == "seconds" and any(self._had_rows[places[0]]):
            self._note_lapse(start.time(), n_rows)
        for slot in places:
            seen = self._had_rows[slot]
            if n_rows:
                seen.extend([False] * (slot in self._missing) + [True])  # An outage counts once, however long.
                self._missing.discard(slot)
            elif decision == "accepted" and slot in self._missing and is_alive and slot:
                seen.extend([False] * SIGHTINGS)  # Empty twice running, and accepted: the schedule has changed.
            elif is_fault and any(seen):
                self._missing.add(slot)
            elif is_alive or decision == "reference":
                seen.append(False)

    def _note_lapse(self, clock: time, n_rows: int) -> None:
        """Only a short gap counts, once it has ended. A long one is an outage, whichever hours it covers."""
        if not n_rows:
            self._gap.append(clock)
            return
        for empty in self._gap if len(self._gap) * self._length.seconds <= _LONGEST_LAPSE else ():
            self._lapsed[empty].append(True)
        self._lapsed[clock].append(False)
        self._gap.clear()
