"""From a finished walk to the timeline that users hold."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.explain.filters.times import windows as any_of
from mlw_plugins.methods import as_method
from mlw_plugins.methods.usual import BeyondUsual
from mlw_plugins.present.narration import window_notes
from mlw_plugins.results.incident import Incident
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.results.window import TrackedRegion, Window
from mlw_plugins.timeline.causes import Cause
from mlw_plugins.timeline.store import Store
from mlw_plugins.timeline.walk import Walk


def timeline_of(walk: Walk, warnings: Sequence[str], **fields: Any) -> MonitorResult:
    plan, accepted = walk.plan, {each.window for each in walk.decisions if each.signs is None}
    pardoned = {each.window for each in walk.decisions if each.signs is None and each.pardons}
    decided = [cause for cause in walk.causes.all if cause.decision and cause.decision.signs]
    others = {name for cause in walk.causes.all if cause not in decided for name in cause.seen}
    pardoned |= {name for cause in decided for name in cause.seen} - others
    windows = {
        name: walk.store.window(
            name,
            span.n_rows,
            number=number,
            **{item: getattr(span, item) for item in ("label", "start", "end", "positions")},
            is_reference=is_reference,
            is_accepted=name in pardoned,
            note=entry.note,
            outages=() if name in pardoned else tuple(outages),
            _usual_rows=usual_rows,
        )
        for number, (name, (span, entry, outages, is_reference, usual_rows)) in enumerate(walk.steps.items())
    }
    regions = walk.regions.tracked(windows)
    labels = {span.name: span.label for span in (*walk.spans, *walk.overdue)}
    incidents = [_incident(cause, windows, labels, regions, walk.store) for cause in walk.causes.all]
    return MonitorResult(
        method=BeyondUsual() if plan.options.is_usual else as_method(plan.options.method),
        alpha=float(plan.options.alpha),
        horizon=plan.horizon,
        rolling=plan.rolling,
        windows=[*windows.values()],
        regions=regions,
        incidents=incidents,
        warnings=[*warnings, *window_notes([*windows.values()])],
        accepted=[window.number for name, window in windows.items() if name in accepted | pardoned],
        stale=walk.stale,
        undated=walk.undated.outage if walk.undated else None,
        **fields,
    )


def _incident(
    cause: Cause,
    windows: Mapping[str, Window],
    labels: Mapping[str, str],
    regions: Sequence[TrackedRegion],
    store: Store,
) -> Incident:
    lead, until = cause.signs[0], cause.muted_until
    name, sign = cause.latest
    shares = {windows[own]: max(each.share for each in signs) for own, signs in cause.seen.items() if own in windows}
    numbers = {window.number for window in shares}
    near = (region for region in regions if numbers & {*region.found_in} and not lead.is_outage)
    return Incident(
        id=cause.id,
        kind=sign.kind,
        columns=cause.columns,
        where=sign.where,
        severity=cause.severity,
        opened=labels[cause.first],
        closed=cause.closed and labels[cause.closed],
        status="muted" if until and not cause.closed else cause.status,
        windows=sorted(numbers),
        n_rows=round(sum(window.n_rows * share for window, share in shares.items())),
        muted_until=None if cause.closed else until,
        _summary=sign.summary,
        _shares={window.number: share for window, share in shares.items()},
        _filter=_filter(cause, store),
        _window=windows.get(name),
        _diagnosis=sign.diagnosis,
        _finding=sign.findings[0] if sign.findings else None,
        _region=next(
            (r for r in near if not cause.columns or {f.name for f in r.landmark.features[:1]} & {*cause.columns}), None
        ),
        _rows=examples[sign.findings[0]] if sign.findings and (examples := store.record("rows", name)) else [],
        _is_current=not (cause.closed or cause.clean or until),
    )


def _filter(cause: Cause, store: Store) -> Filter:
    (name, sign), periods = cause.latest, [own for each in cause.seen if (own := store.object("period", each))]
    if not periods or sign.kind == "undated":
        return Filter(obstacle="The incident has no rows, or no column of times by which to select its windows.")
    if sign.diagnosis is None and not sign.findings:
        return any_of(periods)
    of_diagnoses, of_findings = store.object("filters", name)
    rows = of_findings[sign.findings[0]] if sign.diagnosis is None else of_diagnoses[sign.diagnosis]
    return rows & any_of(periods) if rows else any_of(periods)
