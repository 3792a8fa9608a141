"""Sending the alerts that wait in a job's state, so that none is lost in silence and none holds up another cause's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from mlw_plugins.common.words import counted
from mlw_plugins.jobs.state import State
from mlw_plugins.jobs.webhooks import Webhook

_MOST_REFUSALS = 3  # Runs. PagerDuty and Slack never change their minds, but a receiver that is being deployed may.
_MOST_FAILURES = 3  # In a row. Then the webhook is down, and each further alert would only add a time-out.


def deliver(state: State, webhooks: Iterable[Webhook]) -> Iterator[str]:
    """Yield a sentence or two for whatever was not delivered."""
    for webhook in webhooks:
        yield from _deliver(state, webhook)


def readdress(state: State, names: list[str]) -> list[str]:
    """What waits for a webhook that has left the file goes to those that have joined it, which are returned."""
    joined = [name for name in names if name not in state.record("job", "webhooks", ())]
    for gone in {*state.waiting_webhooks()} - {*names} if joined else ():
        for alert in state.unsent(gone):
            state.queue(alert["id"], joined)
            state.mark_sent(gone, alert["id"])
    state.put("job", "webhooks", names)
    return joined


def _deliver(state: State, webhook: Webhook) -> Iterator[str]:
    """An incident's alerts keep their order, since an alarm that came after its recovery would page for good."""
    unsent, refusals = state.unsent(webhook.name), state.record("refused", webhook.name, {})
    latest = {alert["incident"]: alert["id"] for alert in unsent}
    set_aside, held, causes, n_waiting, n_failures = {}, set(), dict[str, None](), 0, 0
    for alert in unsent:
        if alert["incident"] in held or n_failures == _MOST_FAILURES:
            n_waiting += 1
            continue
        state.put("job", "tries", state.record("job", "tries", 0) + 1)  # On a full disk this fails, before it is sent.
        if not (failure := (replace(webhook, retries=0) if n_failures else webhook).send(alert)):
            state.mark_sent(webhook.name, alert["id"])
            n_failures = 0
        elif failure.is_refusal:
            count = refusals.get(alert["id"], 0) + 1
            if is_kept := count < _MOST_REFUSALS and latest[alert["incident"]] == alert["id"]:
                set_aside[alert["id"]] = count
            else:
                state.mark_sent(webhook.name, alert["id"])
            fate = "set aside until the next run" if is_kept else "given up"
            yield f"{webhook.name} refused alert {alert['id']}, which is {fate}: {failure}. {alert['verdict']}"
        else:
            held.add(alert["incident"])
            causes[failure.cause], n_waiting, n_failures = None, n_waiting + 1, n_failures + 1
    if set_aside or refusals:
        state.put("refused", webhook.name, set_aside)
    if n_waiting:
        left = counted(n_waiting, "alert")
        yield f"{left} for {webhook.name} could not be delivered: {'; '.join(causes)}. The next run tries again."
