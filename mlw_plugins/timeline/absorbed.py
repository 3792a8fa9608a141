"""Causes that a reference of rows has taken in, as a rolling one does, so that its tests no longer show them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mlw_plugins.timeline.causes import Cause
from mlw_plugins.timeline.outlines import Likeness, Outline, likeness
from mlw_plugins.timeline.signs import Sign
from mlw_plugins.timeline.store import Store

_SOUND_WINDOWS = 7


class Absorbed(NamedTuple):
    lasting: list[Cause]
    mended: set[str]  # Columns that are sound again, and so differ from a reference that is not.

    def is_echo(self, sign: Sign) -> bool:
        return bool(sign.columns) and not sign.is_outage and {*sign.columns} <= self.mended


def absorbed(causes: Iterable[Cause], reference: Collection[str], name: str, store: Store) -> Absorbed:
    """A cause lasts while the window's outlines are more like its first window's than like those before it."""
    found = Absorbed([], set())
    for cause in causes:
        if cause.decision or cause.signs[0].is_outage or (cause.closed and cause.last not in reference):
            continue
        if not (cause.is_absorbed or any(own in reference for own in cause.seen)):
            continue
        cause.is_absorbed = True
        own = _likenesses(cause, name, store)
        if sum(each.odds for each in own.values()) > 0:
            found.lasting.extend([cause] * (cause.closed is None))
        else:
            found.mended.update(column for column, each in own.items() if each.is_sound)
    return found


def _likenesses(cause: Cause, name: str, store: Store) -> dict[str, Likeness]:
    def column(windows: Sequence[str], column: str) -> list[Outline]:
        return [Outline(*found) for own in windows if (found := store.record("outlines", own, {}).get(column))]

    names = cause.before[-_SOUND_WINDOWS:], [cause.first], [name]
    outlines = {own: [column(windows, own) for windows in names] for own in cause.columns}
    return {
        own: likeness(sound, *broken, *now)
        for own, (sound, broken, now) in outlines.items()
        if sound and broken and now
    }
