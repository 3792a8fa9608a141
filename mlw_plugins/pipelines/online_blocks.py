"""A stream of dependent rows, judged block by block against the history of the reference's own blocks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.encoding.kept_rows import as_samples
from mlw_plugins.encoding.single_rows import Original, RowReader, StreamRows
from mlw_plugins.history.blame import blame_columns
from mlw_plugins.history.profiles import Profile
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.watch import Part, Watch, watch_reference
from mlw_plugins.sources.base import InMemory, select
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.storage import checks

_SHORTEST, _LONGEST = 50, 100
_FEWEST_BLOCKS, _WANTED_BLOCKS, _MOST_BLOCKS = 10, 20, 100
_LARGEST_LEVEL = 0.5
_PATIENCE = 10  # Half of the stake is for a change within so many blocks.
_POWER = 0.3  # A bet on a p-value pays this times p to the power of this less 1, whose mean is 1.
_SUSPECT = 0.002  # Such a block stays out of the history, or the next one like it would be forgiven.


class Lead(NamedTuple):
    """What a test knows of its alarm: the positions between which it began, its columns, and perhaps a row."""

    earliest: int
    latest: int
    columns: dict[str, float]
    row: int | None = None


class BlockTest(NamedTuple):
    """With ``alpha``, bets on the blocks' p-values. Otherwise each is held to ``level``. ``form`` has no rows."""

    alpha: float | None
    level: float
    size: int
    watch: Watch
    form: Any

    @property
    def threshold(self) -> float:
        return 1 / self.level

    def threshold_at(self, time: int) -> float:
        return 1 / self.level

    def facts(self, n_local: int, n_joint: int) -> checks.Facts:
        yield "level", 0 < self.level < 1 and self.alpha in (None, self.level) and 0 < self.size <= checks.MOST_ITEMS


def fit_blocks(sample: Sample, options: Options, alpha: float | None, ert: float, window_size: int) -> BlockTest:
    """From the reference's last rows, which the stream is taken to follow."""
    size = max(int(np.clip(sample.n_rows // _WANTED_BLOCKS, _SHORTEST, _LONGEST)), window_size)
    if (n_blocks := min(sample.n_rows // size, _MOST_BLOCKS)) < _FEWEST_BLOCKS:
        cause = "Consecutive rows of the reference are alike, so it is cut into blocks, and {n:,} rows are too few."
        cure = f"Use at least {_FEWEST_BLOCKS * size:,}. If it is only sorted, and the stream is not, shuffle it."
        raise InputError(note("too-few", cause, cure, n=sample.n_rows))
    last = np.arange(sample.n_rows - n_blocks * size, sample.n_rows)
    rows, features = (InMemory(source.take(last)) for source in (sample.given, sample.features))
    own = replace(options, usual_variation=np.arange(len(last)) // size)
    watch = replace(watch_reference(Sample(sample.name, rows, features), own)[0], unit="block")
    return BlockTest(alpha, alpha or min(size / ert, _LARGEST_LEVEL), size, watch, select(rows.raw, slice(0)))


class Blocks:
    """The state of that test on one stream. A block in hand is stored as counts, which hold no cell."""

    def __init__(self, test: BlockTest, reader: RowReader, state: dict[str, Any] | None = None) -> None:
        self._test, self._reader, self._waiting = test, reader, list[Original]()
        state = state or {
            "watch": test.watch,
            "counted": None,
            "statistic": 0.0,
            "lead": None,
            "since": None,
            "held": None,
        }
        self.watch: Watch = state["watch"]
        self._counted: Profile | None = state["counted"] and replace(state["counted"], copies=state["copies"])
        self._statistic, self._since = state["statistic"], state["since"]
        self._held: Profile | None = state["held"]  # A lone suspect, which joins if the next block is ordinary.
        self.lead: Lead | None = state["lead"] and Lead(**state["lead"])

    def room(self, time: int) -> int:
        """The rows that can be taken at once. A block's last comes alone, as the verdict changes with it."""
        return max(1, self._test.size - 1 - time % self._test.size)

    def take(self, features: np.ndarray, rows: StreamRows, time: int) -> np.ndarray:
        test, end = self._test, time + len(rows.given)
        if not (test.alpha and self._statistic > test.threshold):
            waiting = [*self._waiting, *rows.given]
            if end % test.size:
                self._waiting = waiting
            else:
                self._judge(self._profile(waiting), end)
                self._waiting, self._counted = [], None
        return np.full(len(rows.given), self._statistic)

    def _judge(self, profile: Any, end: int) -> None:
        test, history = self._test, self.watch.history
        verdict = history.judge(profile)
        p_value, number = max(verdict.calibration.p_value(verdict.statistic), 1e-12), end // test.size
        if test.alpha:
            stake = _PATIENCE / ((number - 1 + _PATIENCE) * (number + _PATIENCE))
            self._statistic = (self._statistic + stake) * _POWER * p_value ** (_POWER - 1)
        else:
            self._statistic = 1 / p_value
        is_alarm = self._statistic > test.threshold
        if not (is_alarm or p_value < _SUSPECT):
            watch = self.watch.with_window(self._held) if self._held else self.watch
            self.watch, self._since, self._held = watch.with_window(profile), None, None
            return
        self._held = profile if self._since is None else None
        self._since = end - test.size if self._since is None else self._since
        if is_alarm:
            blamed, bar = blame_columns(history, verdict), verdict.statistic / 10
            columns = {name: round(own[0][1], 1) for name, own in blamed.items() if own[0][1] >= bar}
            self.lead = Lead(max(0, self._since - test.size), self._since + test.size - 1, columns)

    def _profile(self, waiting: Sequence[Original]) -> Profile | None:
        if not waiting:
            return self._counted
        rows = as_samples(self._reader, self._test.form, [values for _, values in waiting])[1]
        part = Part.whole(open_sample(rows, "the block", self._reader.preprocess), ())
        profile = self.watch.counting.count(part, self.watch.options)
        return profile + self._counted if self._counted else profile

    def get_state(self) -> dict[str, Any]:
        counted = self._profile(self._waiting)
        return {
            "watch": self.watch,
            "counted": counted,
            "copies": counted and counted.copies,
            "statistic": self._statistic,
            "since": self._since,
            "held": self._held,
            "lead": self.lead and self.lead._asdict(),
        }

    def facts(self) -> checks.Facts:
        yield "watch", isinstance(self.watch, Watch) and checks.fits([self._counted, self._held], list[Profile | None])
        yield (
            "statistic",
            type(self._statistic) is float and self._statistic >= 0 and checks.fits(self._since, int | None),
        )
