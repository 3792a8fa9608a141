"""The runtime, called as MLServer calls it but without a server."""

import asyncio
import json

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import MLW, Detector, Model, OnlineDetector, StorageError, detect, save
from tests.adapters.mlserver.helpers import body, model_settings, outputs_of, tensor
from tests.encoding.cases import arrays, cases, check, table
from tests.helpers import loans, shops, weeks

from mlserver import ModelSettings  # isort: skip
from mlserver.errors import MLServerError  # isort: skip
from mlserver.types import InferenceRequest  # isort: skip

from mlw_mlserver import DriftRuntime  # isort: skip

HERE = "tests.adapters.mlserver.test_runtime"
WORDS = ["fee", "card", "refund", "why me"] * 10


def lengths(texts):
    return np.array([len(text) for text in texts])


def positive_only(a, b):
    return np.exp(-np.abs(a[:, :1] - b[:, :1].T)) * np.where(b[:, 0] < -100, np.nan, 1)


@pytest.fixture
def start(tmp_path):
    """Saves a detector, if one is given, and returns a function that sends rows to a new runtime."""

    def start(detector=None, settings=(), **extra):
        if detector is not None:
            save(detector, tmp_path / "detector.mlw")
        runtime = DriftRuntime(ModelSettings(**model_settings("drift", **extra), **dict(settings)))
        runtime.settings._source = str(tmp_path / "model-settings.json")
        asyncio.run(runtime.load())
        return lambda rows: outputs_of(asyncio.run(runtime.predict(InferenceRequest(**body(rows)))).model_dump())

    return start


def refusal(send, rows, status=400):
    with pytest.raises(MLServerError) as caught:
        send(rows)
    assert caught.value.status_code == status
    return str(caught.value)


# V2 has no way to send the others: they need repeated names, or types that MLServer's client cannot encode.
UNSENDABLE = {"duplicate names", "Arrow types", "nullable and categorical", "ids, counters, times and text"}
# A request is refused if it has text where the reference has numbers or times.
MISTYPED = {"numbers gain a unit", "numbers become error strings", "some numbers become dates", "times become text"}


@pytest.mark.parametrize("case", [c for c in cases("array", "table") if c.name not in UNSENDABLE], ids=str)
def test_awkward_inputs(case, start):
    if case.error or case.name in MISTYPED:
        reference, current = case.make()
        message = refusal(start(Detector(reference)), current)
        assert message if case.error else "of the request's values are not" in message
        return

    def run(reference, current):
        send, half = start(Detector(reference, n_jobs=1), batch_size=len(current)), len(current) // 2
        send(current[:half])
        answer = send(current[half:])
        firsts = {name: answer[name][0] for name in ("is_drift", "p_value", "statistic")}
        texts = {"summary": answer["summary"][0].decode(), "warnings": list(map(bytes.decode, answer["warnings"]))}
        return answer | firsts | texts | {"features": json.loads(answer["features"][0])}

    check(case, run)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([], "no inputs"),
        ([tensor([], [0, 4])], "at least one row"),
        ([tensor([1] * 4, [-1, 4])], "at least one row"),
        ([tensor([1] * 4, [4])], "shape [rows, 4]"),
        ([tensor([1] * 4, [10**9, 4])], "4 values and shape"),
        ([tensor([[1, 2], [3]], [1, 4])], "cannot be read as FP64"),
        ([tensor([1, 2, 3, "four"], [1, 4])], "cannot be read as FP64"),
        ([tensor({"a": 1}, [1, 4])], "cannot be read as FP64"),
        ([tensor(["1", "2", "3", "four"], [1, 4], "BYTES")], "1 of the request's values are not"),
        ([tensor([{}, 1, 2, 3], [1, 4], "BYTES")], "a list or an object"),
        ([tensor([1], [1], name="a")] * 2, "named 'a'"),
        ([tensor([1, 2], [2], name="a"), tensor([1], [1], name="b")], "'b' has shape [1]"),
    ],
)
def test_a_bad_request_leaves_the_batch_alone(inputs, cause, start):
    reference, current = arrays()
    send = start(Detector(reference, method="mlw", explain=False), batch_size=20)
    send(current[:19])
    assert cause in refusal(send, {"inputs": inputs})
    assert send(current[19:20])["statistic"] == [detect(reference, current[:20], method="mlw").statistic]


def test_a_named_output_is_left_out_until_there_is_a_verdict(start):
    reference, current = arrays()
    send = start(Detector(reference, method="mlw", explain=False), batch_size=20)
    answers = [send(body(current[:10]) | {"outputs": [{"name": "is_drift"}]}) for _ in range(2)]
    assert [answer.keys() - {"findings", "landmarks"} for answer in answers] == [set(), {"is_drift"}]


def test_numbers_are_never_cut_to_fit_their_type(start):
    send = start(Detector(np.arange(60.0).reshape(20, 3), method="mlw"))
    answer = send({"inputs": [tensor([[1000.5, None, -300]] * 10, [10, 3], "UINT8")]})
    assert [1000.5, None, -300] in [landmark["row"] for landmark in answer["findings"]]


@pytest.mark.parametrize("container", [np.asarray, lambda rows: pd.DataFrame(rows, columns=["rate"])])
def test_requests_of_mixed_precision_do_not_drift(container, start):
    rows = np.tile([[0.1], [0.7]], (20, 1))
    send = start(Detector(container(rows), method="mlw", explain=False), batch_size=40)
    send(container(rows[:20].astype(np.float32)))
    assert send(container(rows[20:]))["statistic"] == [0]


def like_a_model(rows):
    """Takes only what it was built for."""
    return rows.str.len() if isinstance(rows, pd.Series) else rows.view(np.float32)[:, 0, 0]


def test_preprocess_gets_rows_of_the_references_type(start):
    functions, images = {"preprocess": f"{HERE}:like_a_model"}, arrays((2, 2))[0]
    for reference, rows in (pd.Series(WORDS), WORDS), (images.astype(np.float32), images.reshape(-1, 4)):
        send = start(Detector(reference, preprocess=like_a_model, method="mlw", explain=False), functions=functions)
        assert send(rows)["statistic"] == [0]


def test_gaps_times_and_optional_columns(start):
    reference, current = (table(seed=seed).assign(seen=pd.Timestamp("2024-01-01"), label=1) for seed in (1, 2))
    current = current.assign(seen="2024-03-01", city=np.where(current.index < 9, None, current.city))
    options = {"method": "mlw", "column_types": {"seen": "numeric"}, "describe": "label"}
    send = start(Detector(reference, **options), batch_size=200)
    send(current[:100].drop(columns="label"))
    assert "'seen' holds times" in refusal(send, current.assign(seen="last week"))
    assert send(current[100:])["statistic"] == [detect(reference, current, **options).statistic]


def test_groups_by_column(start):
    reference, current = (table(seed=seed).assign(user=np.arange(200) // 4 + 99 * seed) for seed in (1, 2))
    send = start(Detector(reference, method="mlw", groups="user"))
    assert "has gaps" in refusal(send, current.assign(user=np.nan))
    assert send(current)["p_value"] == [detect(reference, current, method="mlw", groups="user").p_value]


def test_text_through_preprocess(start):
    send = start(Detector(WORDS, preprocess=lengths), batch_size=40, functions={"preprocess": f"{HERE}:lengths"})
    send(["a very long complaint"] * 20)
    assert "preprocessing fails" in refusal(send, {"inputs": [tensor([None], [1], "BYTES")]})
    assert "Send them as BYTES" in refusal(send, np.ones(3))
    assert send(WORDS[:20])["findings"][0]["row"] == "a very long complaint"


def test_functions_may_lie_beside_the_model(start, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # So that the runtime's change to the path is undone.
    (tmp_path / "my_embedding.py").write_text("def embed(texts):\n    return [len(text) for text in texts]\n")
    send = start(Detector(WORDS, preprocess=lengths, method="mlw"), functions={"preprocess": "my_embedding:embed"})
    assert send(WORDS)["p_value"] == [1]


def test_rows_that_only_the_test_can_refuse(start):
    reference, current = arrays()
    detector = Detector(reference, method=MLW(kernel=positive_only), explain=False)
    send = start(detector, batch_size=30, functions={"kernel": f"{HERE}:positive_only"})
    send(current[:20])
    assert "NaN" in refusal(send, current[:10] - 1000)
    assert send(current[20:30])["n_tested"] == [30]
    send(current[:20] - 1000)
    assert "20 earlier rows were discarded" in refusal(send, current[:10])
    assert send(current[:10])["n_pending"] == [10]


def online(seed=0):
    return OnlineDetector(arrays()[0], ert=50, window_size=10, n_runs=200, seed=seed)


def test_several_rows_online_and_a_reset(start):
    send = start(online(), reset_on_drift=True)
    answer = send(arrays()[1][:10])
    assert (answer["time"], answer["is_drift"][-1]) == (list(range(1, 11)), True)
    assert len(answer["landmarks"]) == sum(answer["is_drift"])
    assert send(arrays()[1][:1])["time"] == [1]


def test_state_belongs_to_one_detector_file(start):
    row = arrays()[0][:1]
    assert [start(online())(row)["time"], start()(row)["time"], start(online(1))(row)["time"]] == [[1], [2], [1]]
    assert start(state=False)(row)["time"] == [1]


def test_a_row_that_cannot_be_recorded_is_not_counted(start, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    send, row = start(online()), arrays()[0][:1]
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", disk_full)
        assert "No space left" in refusal(send, row, status=500)
    assert send(row)["time"] == [1]


def test_a_damaged_state_stops_the_start(start, tmp_path):
    start(online())
    (tmp_path / "detector.mlw.state").write_bytes(b"PK")
    with pytest.raises(StorageError, match=r"detector\.mlw\.state.* is damaged"):
        start()


@pytest.mark.slow
def test_the_alibi_classes(start):
    mlw_alibi = pytest.importorskip("mlw_alibi")
    reference, current = arrays()
    detector = mlw_alibi.MLWDrift(reference, update_x_ref={"last": 200})
    assert start(detector, state=True)(current)["is_drift"] == [True]
    assert start(state=True)(current)["p_value"] == [1]

    features = {"preprocess_fn": lengths, "x_ref_preprocessed": True}
    send = start(
        mlw_alibi.MLWDrift(lengths(WORDS), **features), batch_size=40, functions={"preprocess_fn": f"{HERE}:lengths"}
    )
    assert [send(WORDS[:20])["n_pending"], send(WORDS[20:])["p_value"]] == [[20], [1]]

    detector = mlw_alibi.MLWDriftOnline(reference, 50, 10, n_bootstraps=200)
    answers = [start(detector)(current[:1]), start()(current[1:2])]
    assert [answer["statistic"][0] for answer in answers] == [detector.score(row) for row in current[:2]]
    assert "one at a time" in refusal(start(), current)


@pytest.mark.parametrize(
    ("make", "keywords", "cause"),
    [
        (lambda: Detector(WORDS), {"batchsize": 5}, "batchsize"),
        (lambda: Detector(WORDS), {"batch_size": 0}, "greater than 0"),
        (lambda: Detector(WORDS), {"reset_on_drift": True}, "for an online detector"),
        (lambda: Detector(WORDS), {"settings": {"max_batch_size": 8}}, "extra.batch_size"),
        (lambda: Detector(WORDS), {"state": "detector.mlw/state"}, "cannot be kept"),
        (lambda: Detector(WORDS, preprocess=lengths), {}, "extra.functions"),
        (lambda: Detector(WORDS, groups=WORDS), {}, "column name as groups"),
        (lambda: detect(WORDS, WORDS, explain=False), {}, "holds a DriftResult"),
        (online, {"batch_size": 5}, "Leave batch_size out"),
    ],
)
def test_bad_settings_stop_the_start(make, keywords, cause, start):
    with pytest.raises(ValueError, match=cause):
        start(make(), **keywords)


def test_contexts_and_usual_variation(start):
    reference, current = shops()
    segments = start(Detector(reference, given="shop"), batch_size=10)(current)["segments"]
    assert json.loads(segments[0])["name"] == "shop is south"
    reference, current = weeks()
    assert start(Detector(reference, usual_variation="week"), batch_size=10)(current)["drifted_columns"] == [b"fare"]


def test_a_model_is_assessed_on_requests_with_labels_or_without(start):
    send = start(Detector(loans(0, 500), model=Model("score", "repaid"), alarm_on="harm"), batch_size=10)
    assert json.loads(np.ravel(send(loans(1, 500).drop(columns="repaid"))["impact"])[0])["realised"] is None
    answer = send(loans(0, 500, flipped=1))
    assert (bool(np.all(answer["is_alarm"])), bool(np.any(answer["is_drift"]))) == (True, False)


def test_dependent_rows_are_judged_in_blocks(start):
    from tests.pipelines.online.test_dependent import series

    rows = series(0, 1300)[["level", "other"]].to_numpy()
    rows[1070:, 0] *= 100
    send = start(OnlineDetector(rows[:1000], alpha=0.01))
    assert [send(rows[1000:1070])["is_drift"][-1], send(rows[1070:])["is_drift"][-1]] == [0, 1]
