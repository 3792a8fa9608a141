"""What a drift does to a model, in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mlw_plugins.common.words import beside, interval_text, share_text
from mlw_plugins.explain.impact.metrics import METRICS, Metric
from mlw_plugins.present.view import Cell

if TYPE_CHECKING:
    from mlw_plugins.results.impact import Impact
    from mlw_plugins.results.landmark import Landmark

CAVEAT = "An estimate cannot see a changed relation between features and target; only labels can."
VERDICTS = {True: "harmed", False: "not harmed", None: "cannot tell"}
_LEADS = {
    True: "The model is harmed",
    False: "The model is not harmed",
    None: "Cannot tell whether the model is harmed",
}
_NEVER_PREDICTED = "the class that it measures is never predicted, and there are no labels"
_CAUSES = {"mix": "the mix of rows", "relation": "the relation", "new_regions": "the uncovered part"}


def harm_verdict(impact: Impact) -> str:
    """It holds no text of the user's."""
    return " ".join([_verdict(impact), *_faults(impact)])


def _verdict(impact: Impact) -> str:
    metric = METRICS[impact.metric]
    if impact.estimated is None or impact.interval is None:
        cause = "no current row has a prediction that fits" if impact._unscored[0] == 1 else metric.undefined
        cause = cause if impact.labelled_share or impact._unscored[0] == 1 else _NEVER_PREDICTED
        was = f"It was {metric.text(impact.reference)} on the reference."
        return f"{_LEADS[None]}: its {metric.title} is undefined, as {cause}. {was}"
    low, high = map(metric.text, impact.realised_interval or impact.interval)
    interval = interval_text(impact.alpha, low, high)
    lead, now = _LEADS[impact.is_harmful], f"is estimated at {metric.text(impact.estimated)} ({interval})"
    if impact.realised_interval is None:
        lead = "No harm to the model is expected" if impact.is_harmful is False else lead
    elif impact.labelled_share == 1 and impact.realised is not None:
        now = f"is {metric.text(impact.realised)} ({interval})"
    else:
        labelled = f"with labels for {share_text(impact.labelled_share)} of the rows"
        now = f"is about {metric.text(impact.reference + impact.change)} ({interval}, {labelled})"
    limit = f"{metric.text(impact.reference)} on the reference, with a tolerance of {metric.amount(impact.tolerance)}"
    return f"{lead}: its {metric.title} {now}, against {limit}."


def _faults(impact: Impact) -> Iterator[str]:
    """What the figure leaves out. It stands with the verdict, as it can be the cause of an alarm."""
    if impact._unscored[1] and impact._unscored[0] < 1:
        yield f"That leaves out the {share_text(impact._unscored[0])} of current rows with no prediction that fits."
    if impact._strange[1]:
        kind = "not numbers" if METRICS[impact.metric].power else "of classes that the reference lacks"
        yield f"Of the current labels, {share_text(impact._strange[0])} are {kind}."
    if impact._accuracies:
        yield "Its accuracy fell from {} to {}.".format(*map(share_text, impact._accuracies))


def impact_sentences(impact: Impact) -> Iterator[str]:
    metric = METRICS[impact.metric]
    yield harm_verdict(impact)
    if impact.estimated is None:
        return
    if impact._n_absent:
        classes = "1 class" if impact._n_absent == 1 else f"{impact._n_absent:,} classes"
        yield f"It is undefined for {classes} in the current rows, which both figures therefore leave out."
    if impact.uncovered_share:
        allowance = ", so the interval allows for the best and the worst in them" * impact._is_blind
        yield f"{share_text(impact.uncovered_share)} of the current rows are unlike any in the reference{allowance}."
    if impact.realised is not None and impact.labelled_share < 1:
        few = ", which are too few to judge by" * (impact.realised_interval is None)
        share = share_text(impact.labelled_share)
        yield f"It is {metric.text(impact.realised)} on the {share} of rows with a label{few}."
    if impact.realised_interval is None:
        yield CAVEAT
        return
    if (p_value := impact.relation_p_value) is not None:
        claim = "has changed" if p_value <= impact.alpha else "shows no change"
        yield f"The relation between features and target {claim} (p = {beside(p_value, impact.alpha)})."
    yield f"Without labels the estimate was {metric.text(impact.estimated)}, as it cannot see a changed relation."
    if impact.is_harmful is not False:
        parts = [f"{name} {_effect(metric, impact.causes[key])}" for key, name in _CAUSES.items() if impact.causes[key]]
        yield from [f"Of the change, {', '.join(parts)}."] * bool(parts)


def impact_counters(impact: Impact) -> dict[str, Cell]:
    metric = METRICS[impact.metric]
    word, now = (
        ("Estimated", impact.estimated)
        if impact.realised_interval is None
        else ("Current" if impact.labelled_share == 1 else "Partly Labelled", impact.reference + impact.change)
    )
    return {
        f"{name} {metric.title}": Cell("undefined" if value is None else metric.text(value), value)
        for name, value in (("Reference", impact.reference), (word, now))
    }


def cost_sentences(landmark: Landmark) -> list[str]:
    """What a finding costs the model, if there is one."""
    basis = landmark._basis
    if landmark.impact is None or landmark.performance is None or basis.metric is None:
        return []
    metric, (before, now) = METRICS[basis.metric], landmark.performance
    cost = cost_words(landmark)
    if landmark._shows_errors:
        return [f"The growth in errors {cost}."]
    is_current = now is not None and (landmark.direction == "over" or basis.has_labels or before is None)
    if (value := now if is_current else before) is None:
        return [f"That {cost}."]
    figure = "an estimated " * (is_current and not basis.has_labels) + metric.text(value)
    fares = (
        f"The model is right on {figure} of them"
        if basis.metric == "accuracy"
        else f"The model's {metric.title} on them is {figure}"
    )
    if is_current and basis.has_labels and before is not None:
        return [f"{fares}, against {metric.text(before)} in the reference; the whole change in them {cost}."]
    cause = "that" if landmark.direction == "over" else "having fewer"
    return [f"{fares}{' in the reference' * (not is_current)}; {cause} {cost}."]


def cost_words(landmark: Landmark) -> str:
    """Such as "costs 1.8 points of accuracy"."""
    if landmark.impact is None or (name := landmark._basis.metric) is None:
        return ""
    return f"{_effect(METRICS[name], landmark.impact)} {'of' if name == 'accuracy' else 'in'} {METRICS[name].title}"


def error_words(landmark: Landmark) -> str:
    """For a region in which errors grew: the metric there, now and before."""
    metric, (before, now) = METRICS[str(landmark._basis.metric)], landmark.performance or (None, None)
    if before is None or now is None:
        return ""
    return f" The model's {metric.title} on them is {metric.text(now)}, and was {metric.text(before)}."


def _effect(metric: Metric, change: float) -> str:
    return f"{'gains' if metric.sign * change > 0 else 'costs'} {metric.amount(change)}"
