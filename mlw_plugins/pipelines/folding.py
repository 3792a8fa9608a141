"""Each cause is told once: of the findings that show a diagnosed fault, only the plainest stays."""

from dataclasses import replace

from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark

_MOSTLY = 0.7  # Of a column's drift, that its diagnoses must account for.
_LEADING = 3


def with_diagnoses(result: DriftResult, diagnoses: list[Diagnosis]) -> DriftResult:
    """What the folded findings cost a model goes to the one that stays."""
    left = dict.fromkeys((name for found in diagnoses for name in found.columns), 1.0)
    for found in diagnoses:
        left |= {name: left[name] * (1 - found.explained) for name in found.columns}
    others = {name for name in result.column_tests.drifted if left.get(name, 1) > 1 - _MOSTLY}
    mirrors: dict[Diagnosis, list[Landmark]] = {}
    for finding in result.findings:
        names = [feature.name for feature in finding.features[:_LEADING]]
        causes = [
            found
            for found in diagnoses
            if (found.kind == "duplicated" and not found.columns and not names)
            or any(name in names and left[name] <= 1 - _MOSTLY for name in found.columns)
        ]
        if causes and (causes[0].kind == "vanished" or others.isdisjoint(names[:1])):
            mirrors.setdefault(max(causes, key=lambda found: _shows(finding, found)), []).append(finding)
    folded: dict[int, Landmark | None] = {}
    for found, own in mirrors.items():
        kept = max(own, key=lambda finding: (_shows(finding, found), finding.rule is not None))
        cost = None if kept.impact is None else sum(finding.impact or 0 for finding in own)
        folded |= dict.fromkeys(map(id, own)) | {id(kept): replace(kept, impact=cost)}
    findings = [folded.get(id(finding), finding) for finding in result.findings]
    return replace(result, diagnoses=diagnoses, findings=[*filter(None, findings)])


def _shows(finding: Landmark, found: Diagnosis) -> tuple[bool, bool]:
    """Whether it holds the broken rows, and not the gap that they left; and whether it leads with their column."""
    is_first = bool(finding.features) and finding.features[0].name in found.columns
    return finding.direction == ("under" if found.kind == "vanished" else "over"), is_first
