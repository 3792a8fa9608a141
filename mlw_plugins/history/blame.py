"""From the families' statistics to the columns'. One broken column disturbs every pair that it is in."""

from collections import Counter, defaultdict

from mlw_plugins.history.history import SUSPECT, Family, History, Verdict

_CLEAR_LEAD = 1.2


def blame_columns(history: History, verdict: Verdict) -> dict[str, list[tuple[Family, float]]]:
    """For each column with any evidence, the families that count against it, the strongest first."""
    blamed: dict[str, list[tuple[Family, float]]] = defaultdict(list)
    votes, pairs = Counter[str](), []
    for family, statistic in verdict.ranked:
        names = [name for name in history.columns(family) if name not in history.tokenizer.contexts]
        if len(names) == 1:
            blamed[names[0]].append((family, statistic))
        elif family.kind in ("pair", "dependence", "segment"):
            pairs.append((names, family, statistic))
            votes.update(dict.fromkeys(names[family.kind == "segment" :], statistic))  # Its first only says where.
    bar = verdict.calibration.threshold(SUSPECT)
    alone = {name: own[0][1] for name, own in blamed.items() if own[0][1] >= bar}
    for names, family, statistic in pairs:
        weights = {name: votes[name] + 2 * alone.get(name, 0) for name in names}
        for name in names:
            if _CLEAR_LEAD * weights[name] >= max(weights.values()):
                blamed[name].append((family, statistic))
    for own in blamed.values():
        own.sort(key=lambda pair: -pair[1])
    return dict(sorted(blamed.items(), key=lambda item: -item[1][0][1]))
