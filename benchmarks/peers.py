"""Other libraries' detectors with their defaults, as functions of two samples."""

import numpy as np
import pandas as pd
from scipy import stats


def mmd_drift(reference: np.ndarray, current: np.ndarray, n_permutations: int = 199, seed: int = 0) -> float:
    """The p-value of ``MMDDrift`` on PyTorch."""
    import torch
    from alibi_detect.cd import MMDDrift

    torch.manual_seed(seed)
    detector = MMDDrift(reference.astype(np.float32), backend="pytorch", n_permutations=n_permutations, device="cpu")
    return float(detector.predict(current.astype(np.float32))["data"]["p_val"])


def ks_drift(reference: np.ndarray, current: np.ndarray) -> float:
    """The smallest p-value of ``KSDrift``, times the number of columns as its default correction has it."""
    from alibi_detect.cd import KSDrift

    p_values = KSDrift(reference).predict(current)["data"]["p_val"]
    return min(1.0, float(p_values.min()) * len(p_values))


def by_column(reference: pd.DataFrame, current: pd.DataFrame) -> float:
    """Kolmogorov-Smirnov or chi-squared with Bonferroni's correction, as in ``TabularDrift``. Gaps are dropped."""
    p_values = []
    for name in reference:
        first, second = reference[name].dropna().to_numpy(), current[name].dropna().to_numpy()
        if first.dtype.kind in "iuf":
            p_values.append(stats.ks_2samp(first, second, method="asymp").pvalue)
        else:
            codes, levels = pd.factorize(np.concatenate([first, second]))
            table = [np.bincount(part, minlength=len(levels)) for part in np.split(codes, [len(first)])]
            p_values.append(stats.chi2_contingency(table).pvalue)
    return min(1.0, float(np.nanmin(p_values)) * len(p_values))


def boosted_trees(reference: np.ndarray, current: np.ndarray, seed: int) -> float:
    """Histogram boosting, trained on half of the rows. The p-value is that of its scores' ranks on the rest."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import train_test_split

    rows, labels = np.concatenate([reference, current]), np.arange(len(reference) + len(current)) >= len(reference)
    training, test, known, is_current = train_test_split(
        rows, labels, test_size=0.5, stratify=labels, random_state=seed
    )
    scores = HistGradientBoostingClassifier(random_state=seed).fit(training, known).decision_function(test)
    return float(stats.mannwhitneyu(scores[is_current], scores[~is_current], alternative="greater").pvalue)


def mmd_agg_rejects(reference: np.ndarray, current: np.ndarray, seed: int) -> bool:
    """The verdict of MMDAgg at 0.05, with a quarter of its default simulations, which take seconds a test."""
    from mmdagg.np import mmdagg

    return bool(mmdagg(reference, current, B1=500, B2=500, seed=seed))


def data_drift_preset(reference: pd.DataFrame, current: pd.DataFrame) -> object:
    """Evidently's report of a test for each column."""
    from evidently import Report
    from evidently.presets import DataDriftPreset

    return Report([DataDriftPreset()]).run(current, reference)


def drifted_share(reference: pd.DataFrame, current: pd.DataFrame) -> float:
    """The share of columns that Evidently's preset flags. It calls the table drifted at a half."""
    from evidently import Report
    from evidently.metrics import DriftedColumnsCount

    try:
        return float(Report([DriftedColumnsCount()]).run(current, reference).dict()["metrics"][0]["value"]["share"])
    except ValueError:  # It refuses an empty column, which is as good as an alarm.
        return 1.0


def evidently_text(reference: list[str], current: list[str]) -> dict[str, bool]:
    """The verdict of Evidently's default test for a text column, which depends on the reference's size."""
    from evidently.legacy.calculations.stattests import get_stattest
    from evidently.legacy.core import ColumnType

    columns = pd.Series(reference), pd.Series(current)
    test = get_stattest(*columns, ColumnType.Text, None)
    return {"Evidently, text": bool(test(*columns, ColumnType.Text, None).drifted)}


def evidently_embeddings(reference: np.ndarray, current: np.ndarray) -> dict[str, bool]:
    """The verdicts of Evidently's four methods for embeddings."""
    from evidently.legacy.metrics.data_drift import embedding_drift_methods as methods

    def verdict(name: str) -> bool:
        # Each gets tables of its own, since the first writes the labels into them.
        return bool(getattr(methods, name)()(pd.DataFrame(current), pd.DataFrame(reference))[1])

    return {f"Evidently, {name}": verdict(name) for name in ("model", "distance", "ratio", "mmd")}
