"""A table's history: it judges a window's profile, and takes it in."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlw_plugins.history.calibration import Calibration, typical_score
from mlw_plugins.history.contexts import Rates
from mlw_plugins.history.evidence import LEAST_ERROR, N_SUMS, weigh_tokens
from mlw_plugins.history.families import KINDS, Shares, shares_of, without
from mlw_plugins.history.profiles import Profile
from mlw_plugins.history.tokens import Tokenizer
from mlw_plugins.history.tracks import FEWEST, MEMORY, SPAN, Track
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

FORMAT = 1
FIRST_WINDOWS = 7
SUSPECT = 0.1  # A p-value at which a family is taken to share in a change that others have shown.
_MOST_RANKED = 256
_GOLDEN = (5**0.5 - 1) / 2
_SHARED_SPREAD = 0.05  # Of the widest range in a family or its columns: where one token moves far, any may.


class Family(NamedTuple):
    kind: str
    member: int


@dataclass(frozen=True, eq=False)
class Verdict:
    """``statistics`` are by kind and member: the evidence against the most that the family had before."""

    profile: Profile
    shares: Mapping[str, Shares]
    statistics: Mapping[str, np.ndarray]
    calibration: Calibration

    @property
    def statistic(self) -> float:
        return max(float(own.max(initial=0)) for own in self.statistics.values())

    @cached_property
    def ranked(self) -> list[tuple[Family, float]]:
        """The strongest families, and each one's statistic."""
        found = [
            (Family(kind, at), float(own[at]))
            for kind, own in self.statistics.items()
            for at in np.argsort(-own, kind="stable")[: min(_MOST_RANKED, np.count_nonzero(own))].tolist()
        ]
        return sorted(found, key=lambda pair: -pair[1])


@stored("history")
@dataclass(eq=False)
class History:
    """Its size does not grow with the windows' rows, nor with their number beyond `SPAN`."""

    tokenizer: Tokenizer
    tracks: dict[str, Track]
    rates: Rates
    has_contexts: bool
    n_windows: int
    n_rows: int
    scores: list[float] = field(default_factory=list)  # Of the latest windows, each over the typical one of its time.
    format: int = FORMAT

    @staticmethod
    def start(tokenizer: Tokenizer, profiles: Sequence[Profile], has_contexts: bool, span: int = SPAN) -> "History":
        """Nobody judged the first windows, so each is weighed against the others."""
        rates = Rates.of(profiles)
        history = History(tokenizer, {}, rates, has_contexts, len(profiles), int(rates.counts.n_rows.sum()))
        # The latest, and as many spread over the earlier ones at a step that follows no week.
        earlier = np.argsort(np.arange(len(profiles) - SPAN) * _GOLDEN % 1)[:SPAN]
        listed = [profiles[at] for at in sorted(earlier)] + [*profiles[-SPAN:]]
        for profile in listed:
            for kind, shares in history._shares(profile, is_known=True).items():
                if kind not in history.tracks:
                    history.tracks[kind] = Track.empty(shares.values.shape, max(min(span, SPAN), len(listed)))
                (track := history.tracks[kind]).take(shares)
                track.counts[:] = track.counts.max(initial=0)  # So that a window has one slot in every member.
        sums = []
        for at, profile in enumerate(listed):
            own = history._shares(profile, is_known=True)
            sums.append(history._weigh(own, history._bounds(own, at)))
        for kind, track in history.tracks.items():
            for each in sums:
                track.record(each[kind])
        history.scores = (_scores_among(sums) / typical_score(len(listed))).tolist()
        return history

    def judge(self, profile: Profile) -> Verdict:
        shares = self._shares(profile)
        return self._verdict(profile, shares, self._weigh(shares, self._bounds(shares)))

    def add(self, profile: Profile, held: Collection[str] | None = None) -> None:
        """``held`` are the columns of an open incident, which must not become usual; None if there is none."""
        shares = self._shares(profile) if held is None else self._without(self.judge(profile), held)
        bounds = self._bounds(shares)
        verdict = self._verdict(profile, shares, self._weigh(shares, bounds))
        score = verdict.statistic * verdict.calibration.scale / typical_score(self.n_windows)
        self.scores = [*self.scores[1 - MEMORY :], score]
        for kind, track in self.tracks.items():  # A change that lasts is one event, and sets one record.
            track.widen(bounds[kind][0], 1)
        for kind, sums in self._weigh(shares, bounds).items():
            self.tracks[kind].record(sums)
            self.tracks[kind].take(shares[kind])
        self.rates = self.rates.with_window(profile) if held is None else self.rates
        self.n_windows, self.n_rows = self.n_windows + 1, self.n_rows + int(profile.n_rows.sum())

    def allow(self, profile: Profile, columns: Collection[str] | None, forgets: bool) -> None:
        """Make usual what a window shows in these columns, or in all. It ``forgets`` their old values, or not."""
        verdict = self.judge(profile)
        for kind, members in self._involved(verdict, columns, False).items():
            self.tracks[kind].allow(verdict.shares[kind], members, forgets)

    def _without(self, verdict: Verdict, held: Collection[str]) -> dict[str, Shares]:
        return without(verdict.shares, self._involved(verdict, held, True))

    def _involved(self, verdict: Verdict, columns: Collection[str] | None, with_quiet: bool) -> dict[str, np.ndarray]:
        """The families that share in a change of these columns or of whole rows; and, if asked, the columns' others."""
        bar = verdict.calibration.threshold(SUSPECT)

        def is_involved(family: Family) -> bool:
            own = self.columns(family)
            is_named = columns is None or any(name in columns for name in own)
            if verdict.statistics[family.kind][family.member] >= bar:
                return is_named or len(own) not in (1, 2)
            return with_quiet and is_named and len(own) == 1

        return self._masks(is_involved)

    def columns(self, family: Family) -> tuple[str, ...]:
        view = KINDS[family.kind].view
        return self.tokenizer.names(view, family.member) if view else ()

    def _masks(self, is_chosen: Callable[[Family], bool]) -> dict[str, np.ndarray]:
        return {
            kind: np.array([is_chosen(Family(kind, at)) for at in range(len(track.counts))], dtype=bool)
            for kind, track in self.tracks.items()
        }

    def _shares(self, profile: Profile, is_known: bool = False) -> dict[str, Shares]:
        def of(total: np.ndarray) -> dict[str, Shares]:
            return shares_of(self.tokenizer, total, [sizes for _, sizes in profile.copies])

        shares = self.rates.at_first_mix(profile, of, is_known) if self.has_contexts else of(profile.total())
        if profile.absent:  # A lost column is told as that.
            shares = without(shares, _lacking(self.tokenizer, profile.absent))
        if not is_known:
            shares["copies"] = _as_in_fewer_rows(shares["copies"], self.tracks["copies"])
        return shares

    def _bounds(self, shares: Mapping[str, Shares], left_out: int | None = None) -> dict[str, tuple]:
        return {kind: track.bounds(shares[kind].error, left_out) for kind, track in self.tracks.items()}

    def _weigh(self, shares: Mapping[str, Shares], bounds: Mapping[str, tuple]) -> dict[str, np.ndarray]:
        """By kind, member and sum: the evidence."""
        members, movement = self.tokenizer.members, np.zeros(len(self.tokenizer.fields))
        for kind in ("tail", "level"):
            movement[members[KINDS[kind].view]] = bounds[kind][1]
        weighed = {}
        for kind, (values, error, below, above) in shares.items():
            usual, widest = bounds[kind]
            if KINDS[kind].follows:
                moved = movement[members[KINDS[kind].view]]
                widest = np.maximum(widest, moved if moved.ndim == 1 else moved.max(axis=1))
            variances = error**2 + LEAST_ERROR**2 + (_SHARED_SPREAD * widest) ** 2
            # The largest of many shares is larger in fewer rows.
            variances += 2 * (np.minimum(error, 1) - self.tracks[kind].usual_error).clip(0) ** 2
            variances[self.tracks[kind].n_windows < FEWEST] = 1e30
            signed, sums = np.empty_like(usual[0]), np.empty((len(values), N_SUMS))
            least, most = (np.ascontiguousarray(end, np.float32) for end in (values - below, values + above))
            weigh_tokens(least, most, usual, np.minimum(variances, 1e30), signed, sums)
            weighed[kind] = sums
        return weighed

    def _verdict(self, profile: Profile, shares: Mapping[str, Shares], sums: Mapping[str, np.ndarray]) -> Verdict:
        calibration, statistics = Calibration(self.scores, self.n_windows), {}
        for kind, own in sums.items():
            weights = np.array(KINDS[kind].weights)
            ratios = weights * own / (1 + self.tracks[kind].bars(1 / np.maximum(weights, 1)))
            statistics[kind] = ratios.max(axis=1) / calibration.scale
        return Verdict(profile, shares, statistics, calibration)

    def _facts(self) -> checks.Facts:
        if self.format != FORMAT:
            raise ValueError("its history is of a later format. Upgrade mlw-plugins")
        empty = shares_of(self.tokenizer, np.zeros(self.tokenizer.size), [np.ones(1)] * 2)
        yield "tracks", self.tracks.keys() == empty.keys()
        yield "tracks", all(track.past.shape[::2] == empty[kind].values.shape for kind, track in self.tracks.items())
        yield "rates", self.rates.counts.counts.shape[1] == self.tokenizer.size
        yield "scores", all(0 <= score < np.inf for score in self.scores) and self.scores and self.n_windows > 0


def _scores_among(weighed: Sequence[Mapping[str, np.ndarray]]) -> np.ndarray:
    """Each window's score, with the others' evidence as its bars."""
    scores = np.zeros(len(weighed))
    for kind in KINDS:
        sums = np.array([each[kind] for each in weighed])
        second, first = np.sort(sums, axis=0)[-2:]
        ratios = np.array(KINDS[kind].weights) * sums / (1 + np.where(sums == first, second, first))
        scores = np.maximum(scores, ratios.max(axis=(1, 2), initial=0))
    return scores


def _lacking(tokenizer: Tokenizer, absent: frozenset[str]) -> dict[str, np.ndarray]:
    lacking = {
        view: np.array([not absent.isdisjoint(tokenizer.names(view, at)) for at in range(len(members))], dtype=bool)
        for view, members in tokenizer.members.items()
    }
    return {name: lacking.get(kind.view, np.ones(2, dtype=bool)) for name, kind in KINDS.items()}


def _as_in_fewer_rows(copies: Shares, track: Track) -> Shares:
    """More rows give more copies by chance, so a window larger than any before is thinned on paper."""
    part = np.minimum(copies.error / np.minimum(track.errors.min(axis=1), 1), 1) ** 2
    return copies._replace(values=np.arccos(np.cos(copies.values).clip(0) ** part[:, None]).astype(np.float32))
