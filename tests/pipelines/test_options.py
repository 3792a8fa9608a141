"""Column options, and the inputs whose right result is more than a verdict."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import binom

from mlw_plugins import Detector, InputError, Options, detect, monitor
from mlw_plugins.hosting import METHODS
from tests.encoding.cases import CASES, arrays, drifted_tables, same_tables, table


def make(name):
    return next(case for case in CASES if case.name == name).make()


def test_columns_and_exclude_choose_what_is_compared():
    reference, current = drifted_tables()
    current["extra"] = 1
    chosen = detect(reference, current, columns=["AGE", "city"])
    assert set(chosen.features) == {"age", "city"}
    assert chosen.statistic == detect(reference, current, exclude=["income", "score", "extra"]).statistic
    assert set(detect(*arrays(), columns=[0, 2]).features) == set(detect(*arrays(), exclude=[1, 3]).features) == {*"02"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["wage"]}, "No column 'wage'"),
        ({"exclude": ["wage"]}, "'wage', which neither sample has"),
        ({"column_types": {"wage": "numeric"}}, "No column 'wage'"),
        ({"column_types": {"city": "numeric"}}, "holds no number"),
        ({"exclude": list(table())}, "no usable column"),
        ({"preprocess": lambda rows: rows[:5]}, "one row for each row"),
    ],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        detect(*same_tables(), **options)


def test_the_cure_in_a_warning_brings_the_column_back():
    result = detect(*make("ids, counters, times and text"), column_types={"seen": "numeric"})
    assert result.is_drift
    assert next(iter(result.features)) == "seen"


def test_one_column_never_stands_in_for_two():
    reference, current = same_tables()
    with pytest.raises(InputError, match="'AGE' only in the reference"):
        detect(reference.assign(AGE=1), current)


def test_tables_are_scaled_and_arrays_are_not():
    def statistic(convert, units, **options):
        return detect(*(convert(rows * units) for rows in arrays()), method="mlw", explain=False, **options).statistic

    units = np.array([1024, 1, 1, 1])
    assert statistic(pd.DataFrame, units) == statistic(pd.DataFrame, 1) == statistic(np.array, units, scale=True)
    assert statistic(np.array, units) == statistic(pd.DataFrame, units, scale=False) != statistic(np.array, 1)


def test_landmarks_point_at_the_rows_that_went_into_preprocess():
    texts = [["x" * length for length in (20 + 2 * rows[:, 0]).astype(int)] for rows in arrays()]
    finding = detect(*texts, preprocess=lambda rows: [len(row) for row in rows]).findings[0]
    assert finding.row == texts[finding.sample == "current"][finding.position]
    assert finding.contains([finding.row, ""]).tolist() == [True, False]


def test_position_and_row_id_lead_to_the_row():
    samples = dict(zip(("reference", "current"), make("repeated index"), strict=True))
    result = detect(*samples.values())
    for landmark in [result.findings[0], *result.landmarks]:
        row = samples[landmark.sample].iloc[landmark.position]
        assert (landmark.row_id, landmark.row) == (row.name, row.to_dict())


def test_dicts_and_records_are_tables():
    expected = detect(*drifted_tables(), explain=False).statistic
    for convert in (lambda t: t.to_dict("list"), lambda t: t.to_dict("records"), lambda t: t.to_records(index=False)):
        assert detect(*map(convert, drifted_tables()), explain=False).statistic == expected


def test_inputs_are_not_modified():
    for given, kept in zip(samples := make("infinities"), make("infinities"), strict=True):
        detect(*samples)
        pd.testing.assert_frame_equal(given, kept)


@pytest.mark.parametrize("method", ["mlw", "me1", "mmd"])
def test_identical_samples_have_no_distance(method):
    result = detect(*make("identical"), method=method, explain=False)
    assert (result.p_value, result.statistic) == (1, pytest.approx(0, abs=1e-5))


@pytest.mark.parametrize("method", METHODS)
def test_constant_rows_give_p_of_one(method):
    assert detect(*make("constant"), method=method).p_value == 1


@pytest.mark.slow
def test_many_levels_take_little_memory():
    samples = make("5,000 levels")
    detect(*drifted_tables())
    tracemalloc.start()
    result = detect(*samples, column_types={"shop": "categorical"}, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert next(iter(result.features)) == "income"
    assert peak < 6000 * 5000 * 4  # What one coordinate for each level would take by itself.


def alarms(draw, trials, **options):
    rng = np.random.default_rng(0)
    settings = {"explain": False, "n_jobs": 1, "alpha": 0.2, "n_permutations": 19, **options}
    return sum(detect(*draw(rng), seed=seed, **settings).is_drift for seed in range(trials))


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(10_000, 100), (100, 10_000)])
def test_level_with_very_unequal_sizes(sizes):
    count = alarms(lambda rng: [rng.exponential(size=(size, 2)) for size in sizes], 25)
    assert count <= binom.ppf(0.999, 25, 0.2)


@pytest.mark.slow
def test_sorting_by_class_changes_neither_level_nor_power():
    def draw(share, order):
        return lambda rng: [pd.DataFrame({"c": order(rng.choice(["a", "b"], 80, p=[p, 1 - p]))}) for p in (0.5, share)]

    assert alarms(draw(0.5, np.sort), 150) <= binom.ppf(0.999, 150, 0.2)
    powers = [alarms(draw(0.65, order), 150) for order in (np.sort, np.array)]
    assert min(powers) > 75
    assert abs(powers[0] - powers[1]) <= 15


@pytest.mark.parametrize(
    "run",
    [
        lambda before, after, **given: detect(before, after, **given),
        lambda before, after, **given: Detector(before, **given).detect(after),
        lambda before, after, **given: monitor(after, window=len(after), reference=before, **given).tested[0].result,
    ],
    ids=["detect", "Detector", "monitor"],
)
def test_an_options_object_stands_for_its_keywords_which_overrule_it(run):
    keywords = {"method": "mlw", "alpha": 0.1, "n_permutations": 29, "seed": 3, "columns": [0, 2], "explain": False}
    options = Options(**keywords)
    assert run(*arrays(), options=options).to_dict() == run(*arrays(), **keywords).to_dict()
    result = run(*arrays(), options=options, alpha=0.2, n_permutations=39)
    assert (result.method.name, result.alpha, result.n_permutations, result.seed) == ("mlw", 0.2, 39, 3)
    result = run(*arrays(), options=options, alpha=0.05, method="fused", seed=0, n_permutations=None)
    assert (result.method.name, result.alpha, result.seed, result.n_permutations > 29) == ("fused", 0.05, 0, True)
    with pytest.raises(InputError, match="Pass an Options"):
        run(*arrays(), options=keywords)
    with pytest.raises(TypeError, match="Did you mean 'exclude'"):
        run(*arrays(), options=options, exclud=[1])


@pytest.mark.parametrize("kind", ["csr", "coo", "nested list", "columns"])
def test_a_detector_has_its_own_copy_of_any_reference(kind):
    rows = arrays()[0]
    if kind in ("csr", "coo"):
        reference = sparse.csr_matrix(rows).asformat(kind)
        parts = [reference.data]
    else:
        reference = rows.tolist() if kind == "nested list" else dict(enumerate(rows.T.copy()))
        parts = reference if kind == "nested list" else reference.values()
    detector = Detector(reference, n_jobs=1, explain=False)
    for part in parts:
        part[:] = [9.0] * len(part)
    assert detector.detect(rows).p_value == 1
