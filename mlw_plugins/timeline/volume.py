"""Whether a window has as many rows as the table usually has at that time of week.

The logarithm of a count is a level, which follows the table's growth, plus a part for its slot in the week, as in
Holt-Winters smoothing. The limits are multiples of the errors that this forecast has made.
"""

import math
from collections import defaultdict, deque
from collections.abc import Container, Iterable
from datetime import date
from statistics import median
from typing import NamedTuple

import pandas as pd

from mlw_plugins.common.words import counted
from mlw_plugins.results.window import Outage
from mlw_plugins.sources.windows.cutting import Length
from mlw_plugins.timeline.schedule import SIGHTINGS, Decision, Schedule, Slot, slots

# Chosen with `benchmarks/volume.py`.
_DIP, _SURGE = 4.25, 2.5  # In spreads. Weather and closures make deep dips, and few things make a surge.
_PLAIN_CHANGE, _SURE = 1.5, 4.5  # A smaller factor is an outage only at this many spreads,
_LEAST_CHANGE = 1.3  # and a smaller one than this never is.
_LEVEL, _TAIL = 0.0125, 1 / 3  # The share of sound windows beyond those limits, and how they grow for a smaller one.
_FOLLOWING = 0.45  # The share of each error by which the level moves.
_CALMING = 1 / 3  # Relative errors shrink as this power of a count. By chance alone it would be a half.
_ERRORS = 56  # Kept for the spread.
_FIRST_SPREAD, _FIRST_WEIGHT = 0.2, 2  # Taken for granted, as if from this many errors.
_UNSEEN_CHANGE = 3  # A further factor, at a time of week that is like none before, such as the first weekend.
_FEW = 10  # Where fewer rows are usual, none may come by chance.


class Range(NamedTuple):
    low: float
    usual: float
    high: float


class Volume:
    """Feed it every window in order with `add`. ``min_share`` of the usual rows, if given, is the limit for dips.

    A ``level`` is the share of sound windows that may be outages. It only ever widens the limits.
    """

    def __init__(
        self,
        length: Length,
        *,
        holidays: Container[date] = (),
        min_rows: int = 10,
        min_share: float | None = None,
        level: float | None = None,
    ) -> None:
        self._widening = max(1.0, (_LEVEL / level) ** _TAIL) if level else 1.0
        self._length, self._min_rows, self._min_share = length, min_rows, min_share
        self._schedule = Schedule(length, holidays)
        self._level = 0.0
        self._parts: dict[Slot, deque[float]] = defaultdict(lambda: deque(maxlen=SIGHTINGS))
        self._recent: deque[float] = deque(maxlen=SIGHTINGS)  # The parts of any slots.
        self._errors: deque[float] = deque(maxlen=_ERRORS)
        self._dismissed = [0.0, 0.0]  # The deepest dip and the highest surge.
        self._known: tuple[pd.Timestamp, Range | None] | None = None
        self._fault = 0.0  # The error of the window before, if it was an outage.
        self._offer: tuple[float, Slot, float] | None = None  # One accepted window's error, slot and part.

    def expects(self, start: pd.Timestamp, end: pd.Timestamp) -> bool:
        """Whether it would be an outage if the window were empty."""
        if self._length.unit == "rows" or not self._schedule.expects(start, end):
            return False
        limits = self.limits(start, end)
        return limits is None or round(limits.usual) >= min(_FEW, self._min_rows)

    def judge(self, start: pd.Timestamp, end: pd.Timestamp, n_rows: int) -> Outage | None:
        if self._length.unit == "rows":
            return None
        limits, is_expected = self.limits(start, end), self.expects(start, end)
        against = f", where about {round(limits.usual):,} are usual" if limits else ""
        if not n_rows:
            return Outage(kind="missing", message=f"The window has no rows{against}.") if is_expected else None
        is_untestable = n_rows < self._min_rows and (limits is None or limits.usual >= 2 * self._min_rows)
        if is_expected and (is_untestable or (limits and n_rows < limits.low)):
            return Outage(kind="small", message=f"The window has only {counted(n_rows, 'row')}{against}.")
        has_been_open = is_expected or self._parts.get(slots(start, self._length)[0])
        if limits and has_been_open and n_rows > max(limits.high, 2 * _FEW):
            return Outage(kind="large", message=f"The window has {n_rows:,} rows{against}.")
        return None

    def stale(self, overdue: Iterable[tuple[str, pd.Timestamp, pd.Timestamp]]) -> Outage | None:
        """``overdue`` has the label, start and end of each finished window that is later than every row."""
        # A feed that keeps no weekly schedule, such as a monthly one, is late once its longest pause is well past.
        patience = max(1.5 * self._schedule.longest_pause + 2, 86_400 / self._length.seconds)
        first = None
        for label, start, end in overdue:
            first = first or label
            patience -= self._schedule.holiday_share(start, end) < 1
            if (is_expected := self.expects(start, end)) or patience < 0:
                since = label if is_expected else first
                return Outage(kind="stale", message=f"No rows have arrived for {since} or any later window.")
        return None

    def limits(self, start: pd.Timestamp, end: pd.Timestamp) -> Range | None:
        """The usual number of rows, and the range that is no outage. None before any rows have come."""
        if self._known is None or self._known[0] is not start:  # Each step of a walk asks several times.
            self._known = start, self._limits(start, end)
        return self._known[1]

    def _limits(self, start: pd.Timestamp, end: pd.Timestamp) -> Range | None:
        if (part := self._part(start)) is None:
            return None
        usual = math.exp(self._level + part.usual)
        offered = self._offer[0] if self._offer else 0
        dip, surge = self._margins(usual)
        # Months differ in length, and so do windows in which the clocks change.
        stretch = (end - start).total_seconds() / self._length.seconds
        low = math.exp(self._level + part.low + min(offered, 0) - dip) * min(stretch, 1)
        high = math.exp(self._level + part.high + max(offered, 0) + surge) * max(stretch, 1)
        low = low if self._min_share is None else self._min_share * usual
        return Range(low * (1 - self._schedule.holiday_share(start, end)), usual, high)

    def add(self, start: pd.Timestamp, end: pd.Timestamp, n_rows: int, decision: Decision = None) -> None:
        """Take in the next window. An outage changes what is usual only by a ``decision``."""
        if self._length.unit == "rows":
            return
        is_fault = decision != "reference" and self.judge(start, end, n_rows) is not None
        self._known = None
        self._schedule.add(start, end, n_rows, is_fault, decision)
        if not n_rows or (self._schedule.holiday_share(start, end) > 0.5 and not is_fault):
            return
        part, places = self._part(start), slots(start, self._length)
        error = math.log(n_rows) - self._level - part.usual if part else 0
        goes_on, self._fault = error * self._fault > 0, error * is_fault
        if is_fault and decision == "accepted" and goes_on and n_rows >= self._min_rows:
            self._level, self._offer = self._level + error, None
        elif is_fault and decision == "accepted" and n_rows >= self._min_rows:
            self._offer = error, places[0], math.log(n_rows) - self._level
        elif is_fault and decision == "dismissed":
            self._dismissed[error > 0] = max(self._dismissed[error > 0], 1.1 * abs(error))
        elif is_fault and part and not goes_on:
            self._note(error, math.exp(self._level + part.usual))
        elif not is_fault:
            error -= self._settle_offer(error)
            if part and any(self._parts.get(slot) for slot in places[:2]):
                self._level += self._note(error, math.exp(self._level + part.usual)) * _FOLLOWING
            for parts in (self._recent, *(self._parts[slot] for slot in places)):
                parts.append(math.log(n_rows) - self._level)

    def _settle_offer(self, error: float) -> float:
        """The window after an accepted one shows whether that was a new level, or new only for its slot."""
        if self._offer is None:
            return 0
        (offered, slot, part), self._offer = self._offer, None
        if abs(error - offered) < abs(error):
            self._level += offered
            return offered
        if slot:
            self._parts[slot] = deque([median(self._parts[slot] or [part]), part], maxlen=SIGHTINGS)
        return 0

    def _part(self, start: pd.Timestamp) -> Range | None:
        """What the slot adds to the level. One sighting may be a fault, so wider kinds of slot then count too."""
        if not self._recent:
            return None
        seen = [parts for slot in slots(start, self._length) if (parts := self._parts.get(slot))]
        if not seen:
            usual, doubt = median(self._recent), 0 if self._fault else math.log(_UNSEEN_CHANGE)
            return Range(usual - doubt, usual, usual + doubt)
        usual, known = median(seen[0]), list[float]()
        for parts in (*seen, self._recent):
            known += [median(parts)] if len(parts) >= 3 else parts
            if len(parts) >= 2:
                break
        return Range(min(known), usual, max(known))

    def _margins(self, usual: float) -> tuple[float, float]:
        """How far the logarithm of a count may fall and rise."""
        # A mean absolute error, scaled to a normal law's deviation, gives wild windows little say.
        total = _FIRST_WEIGHT * _FIRST_SPREAD + math.sqrt(math.pi / 2) * sum(self._errors) / usual**_CALMING
        # Counts vary by chance too, which matters in the quiet hours of a busy table.
        spread = max(total / (_FIRST_WEIGHT + len(self._errors)), min(usual**-0.5, 1))
        least = max(math.log(_LEAST_CHANGE), min(math.log(_PLAIN_CHANGE), _SURE * spread))
        dip, surge = (max(width * spread * self._widening, least) for width in (_DIP, _SURGE))
        return max(dip, self._dismissed[0]), max(surge, self._dismissed[1])

    def _note(self, error: float, usual: float) -> float:
        """Keep an error for the spread, cut to the limits so that one wild window blinds nothing, and return it."""
        dip, surge = self._margins(usual)
        error = min(max(error, -dip), surge)
        self._errors.append(abs(error) * usual**_CALMING)
        return error
