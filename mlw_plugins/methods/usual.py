"""The test behind ``usual_variation``: a window's strongest region, ranked among those of the reference's windows."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.compute.balls import OVER, UNDER
from mlw_plugins.methods.base import Method, Outcome, best_of
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.levels import new_level_evidence, scan_levels
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import scan_rules
from mlw_plugins.scans.segments import scan_segments
from mlw_plugins.scans.shared_balls import candidate_balls
from mlw_plugins.scans.topics import scan_topics
from mlw_plugins.storage.kinds import stored


@stored("method/usual")
@dataclass(frozen=True)
class BeyondUsual(Method):
    """Every rule and ball is judged by how much its share moves between windows. No other method can do that."""

    name = "usual"

    def test(self, pool: Pool) -> Outcome:
        candidates, balls, rules = choose_candidates(pool), candidate_balls(pool), scan_rules(pool)
        kinds = {"ball": balls.records, "column": rules.single_records, "pair": rules.pair_records}
        if scans := scan_levels(pool):
            kinds["levels"] = np.max([new_level_evidence(scan, pool.labellings) for scan in scans], axis=(0, 1))
        if topics := scan_topics(pool):
            kinds["topic"] = np.max([scan.records for scan in topics], axis=0)
        if pool.design.contexts:
            kinds["segment"] = scan_segments(pool).statistics.max(axis=0)
        is_current = candidates.ids >= pool.source.n_reference
        scores = np.where(is_current, balls.evidence[:, OVER], balls.evidence[:, UNDER])
        if len(rules.parts):
            best = np.argmax(np.abs(rules.evidence))
            inside = rules.conditions[rules.parts[best]].met_by(candidates.readings)
            scores = np.maximum(scores, inside * np.where(is_current, 1, -1) * rules.evidence[best])
        observed = dict(sorted(((name, float(values[0])) for name, values in kinds.items()), key=lambda item: -item[1]))
        return Outcome(
            np.max(list(kinds.values()), axis=0), *best_of(candidates, scores), candidates, components=observed
        )
