"""A table's history: it judges a window's profile, and takes it in."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlw_plugins.history.calibration import Calibration, calibrate
from mlw_plugins.history.contexts import Rates
from mlw_plugins.history.evidence import weigh_tokens
from mlw_plugins.history.families import KINDS, Shares, shares_of, without
from mlw_plugins.history.profiles import Profile
from mlw_plugins.history.tokens import Tokenizer
from mlw_plugins.history.tracks import FEWEST, MEMORY, SPAN, Track
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

FORMAT = 1
FIRST_WINDOWS = 7
_LEAST_ERROR = 0.005  # That of 10,000 rows. In a large window, less than about a thousandth of the rows is no news.
_SHARED_SPREAD = 0.05  # Of the widest range in a family or its columns: where one token moves far, any may.


class Family(NamedTuple):
    kind: str
    member: int

    def __str__(self) -> str:
        return f"{self.kind}:{self.member}"


class Weighed(NamedTuple):
    """For one kind: ``signed`` evidence and ``bounds`` by member and token, and ``sums`` by member."""

    signed: np.ndarray
    bounds: np.ndarray
    sums: np.ndarray


@dataclass(frozen=True, eq=False)
class Verdict:
    """``ratios`` are by kind, member and sum: the evidence against the most that the family had before."""

    shares: Mapping[str, Shares]
    weighed: Mapping[str, Weighed]
    ratios: Mapping[str, np.ndarray]
    calibration: Calibration

    @cached_property
    def score(self) -> float:
        return max(float(ratios.max(initial=0)) for ratios in self.ratios.values())

    @property
    def p_value(self) -> float:
        return float(self.calibration.p_value(self.score))

    def above(self, score: float) -> list[tuple[Family, float]]:
        """The families with at least this score, the strongest first."""
        best = {kind: ratios.max(axis=1) for kind, ratios in self.ratios.items()}
        found = [
            (Family(kind, int(at)), float(own[at])) for kind, own in best.items() for at in np.flatnonzero(own >= score)
        ]
        return sorted(found, key=lambda pair: -pair[1])


@stored("history")
@dataclass(eq=False)
class History:
    """Its size does not grow with the windows' rows, nor with their number beyond `SPAN`."""

    tokenizer: Tokenizer
    tracks: dict[str, Track]
    rates: Rates | None  # With contexts.
    scores: list[float] = field(default_factory=list)  # Of the latest windows, each when it came.
    n_windows: int = 0
    format: int = FORMAT

    @staticmethod
    def start(tokenizer: Tokenizer, profiles: Sequence[Profile], has_contexts: bool, span: int = SPAN) -> "History":
        """Nobody judged the first windows, so each is weighed against the others."""
        history = History(tokenizer, {}, Rates.of(profiles) if has_contexts else None, n_windows=len(profiles))
        listed = [history._shares(profile, is_known=True) for profile in profiles]
        history.tracks = {
            kind: Track.empty(*own.values.shape, max(span, len(listed))) for kind, own in listed[0].items()
        }
        for shares in listed:
            for kind, track in history.tracks.items():
                track.take(shares[kind])
                track.counts[:] = track.counts.max(initial=0)  # So that a window has one slot in every member.
        weighed = [history._weigh(shares, history._bounds(shares, at)) for at, shares in enumerate(listed)]
        for kind, track in history.tracks.items():
            for each in weighed:
                track.record(each[kind].sums)
        history.scores = _scores_among(weighed)
        return history

    def judge(self, profile: Profile) -> Verdict:
        shares = self._shares(profile)
        return self._verdict(shares, self._weigh(shares, self._bounds(shares)))

    def add(self, profile: Profile, held: Collection[str] = (), anew: Collection[str] = ()) -> None:
        """The families in ``held`` do not take the window in. Those in ``anew`` forget the windows before it."""
        whole = self._shares(profile)
        shares = without(whole, self._masks([*held, *anew]))
        bounds = self._bounds(shares)
        self.scores = [*self.scores[1 - MEMORY :], self._verdict(shares, self._weigh(shares, bounds)).score]
        for kind, track in self.tracks.items():  # A change that lasts is one event, and sets one record.
            track.widen(bounds[kind][0], 1)
        weighed, restarted = self._weigh(shares, bounds), self._masks(anew)
        for kind, track in self.tracks.items():
            track.record(weighed[kind].sums)
            track.take(shares[kind])
            if restarted[kind].any():
                track.restart(whole[kind], restarted[kind])
        if self.rates:
            self.rates = self.rates.with_window(profile)
        self.n_windows += 1

    def columns(self, family: Family) -> tuple[str, ...]:
        view = KINDS[family.kind].view
        return self.tokenizer.names(view, family.member) if view else ()

    def families(self) -> Iterator[Family]:
        return (Family(kind, at) for kind, track in self.tracks.items() for at in range(len(track.counts)))

    def _masks(self, names: Collection[str]) -> dict[str, np.ndarray]:
        masks = {kind: np.zeros(len(track.counts), dtype=bool) for kind, track in self.tracks.items()}
        for kind, _, member in (name.partition(":") for name in names):
            masks[kind][int(member)] = True
        return masks

    def _shares(self, profile: Profile, is_known: bool = False) -> dict[str, Shares]:
        def of(total: np.ndarray) -> dict[str, Shares]:
            return shares_of(self.tokenizer, total, [sizes for _, sizes in profile.copies])

        shares = self.rates.at_first_mix(profile, of, is_known) if self.rates else of(profile.total())
        if profile.absent and self.tracks:  # A lost column is told as that.
            lost = [str(each) for each in self.families() if not profile.absent.isdisjoint(self.columns(each))]
            shares = without(shares, self._masks(lost))
        if self.tracks:
            shares["copies"] = _as_in_fewer_rows(shares["copies"], self.tracks["copies"])
        return shares

    def _bounds(self, shares: Mapping[str, Shares], left_out: int | None = None) -> dict[str, tuple]:
        return {kind: track.bounds(shares[kind].error, left_out) for kind, track in self.tracks.items()}

    def _weigh(self, shares: Mapping[str, Shares], bounds: Mapping[str, tuple]) -> dict[str, Weighed]:
        members, movement = self.tokenizer.members, np.zeros(len(self.tokenizer.fields))
        for kind in ("tail", "level"):
            movement[members[KINDS[kind].view]] = bounds[kind][1]
        weighed = {}
        for kind, (values, error, below, above) in shares.items():
            usual, widest = bounds[kind]
            if KINDS[kind].follows:
                moved = movement[members[KINDS[kind].view]]
                widest = np.maximum(widest, moved if moved.ndim == 1 else moved.max(axis=1))
            variances = error**2 + _LEAST_ERROR**2 + (_SHARED_SPREAD * widest) ** 2
            variances[self.tracks[kind].n_windows < FEWEST] = 1e30
            signed, sums = np.empty_like(usual[0]), np.empty((len(values), 4))
            least, most = (np.ascontiguousarray(end, np.float32) for end in (values - below, values + above))
            weigh_tokens(least, most, usual, np.minimum(variances, 1e30), signed, sums)
            weighed[kind] = Weighed(signed, usual, sums)
        return weighed

    def _verdict(self, shares: Mapping[str, Shares], weighed: Mapping[str, Weighed]) -> Verdict:
        ratios = {}
        for kind, own in weighed.items():
            weights = np.array(KINDS[kind].weights)
            ratios[kind] = weights * own.sums / (1 + self.tracks[kind].bars(1 / np.maximum(weights, 1)))
        return Verdict(shares, weighed, ratios, calibrate(self.scores, self.n_windows))

    def _facts(self) -> checks.Facts:
        if self.format != FORMAT:
            raise ValueError("its history is of a later format. Upgrade mlw-plugins")
        empty = shares_of(self.tokenizer, np.zeros(self.tokenizer.size), [np.ones(1)] * 2)
        yield "tracks", self.tracks.keys() == empty.keys()
        yield "tracks", all(track.past.shape[::2] == empty[kind].values.shape for kind, track in self.tracks.items())
        yield "rates", self.rates is None or self.rates.counts.counts.shape[1] == self.tokenizer.size
        yield "scores", all(0 <= score < np.inf for score in self.scores) and self.n_windows > 0


def _scores_among(weighed: Sequence[Mapping[str, Weighed]]) -> list[float]:
    """Each window's score, with the others' evidence as its bars."""
    scores = np.zeros(len(weighed))
    for kind in KINDS:
        sums = np.array([each[kind].sums for each in weighed])
        second, first = np.sort(sums, axis=0)[-2:]
        ratios = np.array(KINDS[kind].weights) * sums / (1 + np.where(sums == first, second, first))
        scores = np.maximum(scores, ratios.max(axis=(1, 2), initial=0))
    return scores.tolist()


def _as_in_fewer_rows(copies: Shares, track: Track) -> Shares:
    """More rows give more copies by chance, so a window larger than any before is thinned on paper."""
    part = np.minimum(copies.error / np.minimum(track.errors.min(axis=1), 1), 1) ** 2
    return copies._replace(values=np.arccos(np.cos(copies.values).clip(0) ** part[:, None]).astype(np.float32))
