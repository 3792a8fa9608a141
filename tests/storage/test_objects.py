"""A loaded detector, result or landmark behaves as the one that was saved."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlw_plugins import MLW, Detector, StorageError, detect, load, save
from mlw_plugins.hosting import METHODS
from mlw_plugins.storage import Storable


def arrays():
    reference, current = np.random.default_rng(0).normal(size=(2, 150, 4))
    current[:30] += 5
    return reference, current


def tables():
    rng = np.random.default_rng(1)
    reference, current = (
        pd.DataFrame(rows, columns=list("abcd"), index=[f"row {i // 2}" for i in range(150)]).assign(
            city=pd.Categorical(rng.choice(["Oslo", "Lima", None], 150)), visits=pd.array(rng.poisson(3, 150), "Int64")
        )
        for rows in arrays()
    )
    return reference, current.assign(city=["Atlantis"] * 40 + list(current.city[40:]))


def lengths(texts):
    return np.array([[len(text), text.count("a")] for text in texts])


def cauchy(a, b):
    return 1 / (1 + ((a[:, None] - b[None]) ** 2).sum(axis=2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.mlw"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_same_answer(method, path):
    reference, current = arrays()
    detector = Detector(reference, method=method, alpha=0.1, seed=4, explain=False)
    save(detector, path)
    assert load(path).options == detector.options
    assert load(path).detect(current).to_dict() == detector.detect(current).to_dict()


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (tables(), {"exclude": "a", "column_types": {"visits": "categorical"}, "describe": ["b"], "min_effect": 0.1}),
        ([sparse.csr_matrix(rows) for rows in arrays()], {"block_length": 5}),
        ([rows.astype(np.float32).tolist() for rows in arrays()], {"method": MLW(p=1, sigma=[1, 2])}),
    ],
    ids=["table", "sparse", "list"],
)
def test_references_and_options(samples, options, path):
    detector = Detector(samples[0], **options)
    save(detector, path)
    assert load(path).detect(samples[1]).to_dict(row_scores=True) == detector.detect(samples[1]).to_dict(
        row_scores=True
    )


def test_group_labels_are_kept(path):
    (reference, current), users = arrays(), pd.Series(np.arange(150) // 3).astype(str)
    detector = Detector(reference, method="mlw", groups=users, explain=False)
    save(detector, path)
    assert load(path).detect(current, groups=users).to_dict() == detector.detect(current, groups=users).to_dict()


def test_a_reference_from_a_file_outlives_it(path, tmp_path):
    reference, _ = arrays()
    np.save(tmp_path / "reference.npy", reference)
    save(Detector(tmp_path / "reference.npy", progress=print), path)
    (tmp_path / "reference.npy").unlink()
    assert (load(path).reference == reference).all()


def test_functions_are_passed_again(path):
    reference, current = ["a" * (i % 7) + "b" * (i % 5) for i in range(60)], ["banana" * (i % 4) for i in range(60)]
    detector = Detector(reference, preprocess=lengths, method=MLW(kernel=cauchy))
    save(detector, path)
    with pytest.raises(StorageError, match=r"load\(path, kernel=cauchy, preprocess=lengths\)"):
        load(path)
    with pytest.raises(StorageError, match=r"load\(path, kernel=cauchy\)"):
        load(path, preprocess=lengths, kernel=None)
    with pytest.raises(StorageError, match="no function as embed"):
        load(path, preprocess=lengths, kernel=cauchy, embed=lengths)
    loaded = load(path, preprocess=lengths, kernel=cauchy)
    assert loaded.reference == reference
    assert loaded.detect(current).to_dict() == detector.detect(current).to_dict()


@pytest.mark.parametrize("samples", [arrays(), tables()], ids=["array", "table"])
def test_a_result_and_its_regions(samples, path):
    result, new = detect(*samples), samples[1][::-1]
    save(result, path)
    loaded = load(path)
    assert loaded.to_dict(row_scores=True) == result.to_dict(row_scores=True)
    assert (loaded.score_rows(new) == result.score_rows(new)).all()
    assert (loaded.projection.current == result.projection.current).all()
    assert result.findings
    for finding, twin in zip(result.findings, loaded.findings, strict=True):
        save(finding, path)
        assert finding.contains(new).any()
        assert twin.contains(new).tolist() == load(path).contains(new).tolist() == finding.contains(new).tolist()


def test_withheld_values_are_saved_only_on_request(path):
    reference, current = tables()
    result = detect(reference, current, include_values=False)
    for private in (result, result.findings[0], {"monday": [result]}):
        with pytest.raises(StorageError, match="include_values=True to save them anyway"):
            save(private, path)
    assert not path.exists()
    save(result, path, include_values=True)
    assert load(path).to_dict() == result.to_dict()
    save(detect(reference, current, include_values=False, explain=False), path)
    assert load(path).landmarks[0].row is None


class Tally(Storable, kind="tests/tally"):
    def __init__(self, count, step):
        self.count, self.step = count, step

    def _get_state(self):
        return vars(self)

    @classmethod
    def _from_state(cls, state):
        return cls(**state)


def test_another_class_joins_in(path):
    Tally(np.arange(3), abs).save(path)
    assert Tally.load(path, step=abs).count.tolist() == [0, 1, 2]
    save(Detector(np.eye(3)), path)
    with pytest.raises(StorageError, match="holds a Detector, not a Tally"):
        Tally.load(path)


def test_a_subclass_is_not_saved_as_its_base(path):
    class Doubled(Tally):
        pass

    with pytest.raises(StorageError, match=r"Doubled.*Storable with a kind"):
        Doubled(1, 2).save(path)
