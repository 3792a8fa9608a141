"""How much power is to be had on the real tables: that of a classifier which has seen the whole populations."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks import timing, tiny
from benchmarks.real_problems import RealProblem, real_problems
from mlw_plugins.permutation.significance import p_value


def ceiling(problem: RealProblem, trials: int, rounds: int) -> list[float]:
    """The classifier's AUC, and the power of the likelihood ratio that it implies. No row trains its own score."""
    rows = pd.get_dummies(pd.concat([problem.usual, problem.other]), dtype=float).to_numpy(float)
    is_other = np.arange(len(rows)) >= len(problem.usual)
    trees, folds = (
        HistGradientBoostingClassifier(max_iter=rounds, random_state=0),
        StratifiedKFold(3, shuffle=True, random_state=0),
    )
    odds = np.exp(cross_val_predict(trees, rows, is_other, cv=folds, method="decision_function"))
    surplus = problem.share * odds * len(problem.usual) / len(problem.other)
    # Given the pooled rows, the log odds that a row is current is the best score for a permutation test.
    scores = pd.DataFrame({"score": np.log(1 - problem.share + surplus)})
    scored, rng, alarms = replace(problem, usual=scores[~is_other], other=scores[is_other]), np.random.default_rng(0), 0
    for _ in range(trials):
        reference, current = (sample["score"].to_numpy() for sample in scored.draw(rng))
        shuffled = rng.permuted(np.tile(np.append(reference, current), (199, 1)), axis=1)
        alarms += p_value(current.sum(), shuffled[:, : len(current)].sum(axis=1)) <= 0.05
    return [float(roc_auc_score(is_other, odds)), alarms / trials]


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=100, help="of boosting")
    arguments = tiny.parse(parser, trials=1, rounds=1)
    rows = [[each.name, *ceiling(each, arguments.trials, arguments.rounds)] for each in real_problems(arguments.data)]
    timing.print_table(["problem", "AUC", "ceiling"], rows)


if __name__ == "__main__":
    main()
