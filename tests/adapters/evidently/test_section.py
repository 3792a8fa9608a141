import base64
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.evidently_verdicts import PROBLEMS, section_kb, table, verdicts
from mlw_evidently import LandmarkDrift, LandmarkDriftPreset, save_report
from mlw_plugins import InputError, detect
from tests.adapters.evidently.helpers import drifted, embedded, findings, page_widgets, run, titled, unchanged, widgets
from tests.present.cases import TWINS, accounts, result_of


def saved(tmp_path, samples, **options):
    save_report(detect(*samples, **options), *samples, tmp_path / "page.html")
    return page_widgets(tmp_path / "page.html")


def colours(figure):
    """The brightest channel of each thumbnail."""
    files = [base64.b64decode(image["source"].split(",")[1]) for image in figure["layout"]["images"]]
    return "".join("rgb"[np.asarray(Image.open(io.BytesIO(file))).mean(axis=(0, 1)).argmax()] for file in files)


def test_a_finding_shows_the_users_own_rows():
    reference, current = drifted()
    snapshot = run(LandmarkDrift(), (reference, current))
    found, section = snapshot.dict()["metrics"][0]["findings"][0], widgets(snapshot)
    (row,), own = findings(section), current.iloc[found["position"]]
    assert row["landmark"] == f"#1: current row {found['position']}"
    assert (row["direction"][-3:], row["reference"], row["current"]) == ("New", "0%", "20.0%")

    values = {line[0]: line[1:] for line in row["tabs"]["Values"]["data"]}
    assert float(values["age"][0]) == own.age
    assert float(values["age"][1]) == pytest.approx(reference.age.median(), abs=0.3)
    assert values["plan"][0] == "gold"

    nearest = row["tabs"]["Nearest rows"]
    assert len(nearest["data"]) == 11
    for line in nearest["data"]:
        sample, _, position = line[0].split()[:3]
        expected = (current if sample == "current" else reference).age[int(position)]
        assert float(line[nearest["header"].index("age")]) == expected

    for bars, rows in zip(row["tabs"]["age"]["data"], (reference, current), strict=False):
        centres = bars["x0"] + bars["dx"] * np.arange(len(bars["y"]))
        assert np.dot(centres, bars["y"]) / 100 == pytest.approx(rows.age.mean(), abs=0.5)
    plans = row["tabs"]["plan"]
    gold = plans["layout"]["xaxis"]["ticktext"].index("gold")
    assert [bars["y"][gold] for bars in plans["data"][:2]] == [0, 20]


def test_rows_that_have_gone_are_shown_from_the_reference():
    (row,) = findings(widgets(run(LandmarkDrift(), drifted()[::-1])))
    assert row["landmark"].startswith("#1: reference row")
    assert (row["direction"][-4:], row["reference"], row["current"]) == ("Gone", "20.0%", "0%")


@pytest.mark.parametrize(
    ("samples", "options", "verdict"),
    [(unchanged(), {}, "Drift is NOT detected"), (drifted(), {"min_effect": 0.5}, "No alarm")],
)
def test_without_drift_nothing_is_presented_as_a_finding(samples, options, verdict):
    section = widgets(run(LandmarkDrift(**options), samples))
    assert section[0]["params"]["counters"][0]["label"].startswith(verdict)
    assert section[2]["params"]["counters"][0] == {"label": "Landmarks", "value": "0"}
    titles = [widget["title"] for widget in section if widget["title"]]
    assert titles == ["Each column on its own", "Map of both samples"]
    assert [trace["name"] for trace in titled(section, titles[1])["params"]["data"]] == ["reference", "current"]


def test_the_table_of_columns_holds_each_ones_test():
    tests = detect(*drifted()).column_tests
    table = titled(widgets(run(LandmarkDrift(), drifted())), "Each column on its own")["params"]
    fields = {heading["title"]: heading["field"] for heading in table["columns"]}
    assert [row["column"] for row in table["data"]] == list(tests)
    for row, test in zip(table["data"], tests.values(), strict=True):
        assert row[fields["PSI"]] == round(test.distances["psi"], 3)
        assert sum(row["current"]["y"]) == pytest.approx(100, abs=1)


def test_embeddings_are_shown_as_sentences_and_thumbnails():
    section = widgets(run(LandmarkDrift(), *embedded()))
    row = findings(section)[0]
    assert row["sentence"].startswith("the app crashed")
    assert [line[0][:7] for line in row["tabs"]["Nearest rows"]["data"]] == ["the app"] * 6 + ["where i"] * 5
    assert colours(row["tabs"]["Nearest images"]) == "r" * 6 + "b" * 5
    assert not re.search(r"\be\d\b", json.dumps([row["traits"], list(row["tabs"])]))


def test_image_files_are_read_only_when_asked_for(tmp_path):
    tables, definition = embedded()
    for name, colour in (("new.png", "red"), ("old.jpg", "blue")):
        Image.new("RGB", (300, 200), colour).save(tmp_path / name)
    for rows in tables:
        rows["photo"] = np.where(rows.text.str.contains("app"), str(tmp_path / "new.png"), str(tmp_path / "old.jpg"))
    assert "data:image" not in run(LandmarkDrift(embeddings="meaning"), tables, definition).dumps()

    def gallery():
        return findings(widgets(run(LandmarkDrift(images="photo"), tables, definition)))[0]["tabs"]["Nearest images"]

    assert colours(gallery()) == "r" * 6 + "b" * 5
    (tmp_path / "old.jpg").unlink()
    assert colours(gallery()) == "r" * 6


@pytest.mark.parametrize(
    "layout", [lambda x: x, lambda x: np.moveaxis(x, -1, 1) / 255], ids=["bytes", "channels first"]
)
def test_image_arrays_get_thumbnails_and_a_pixel_map(tmp_path, layout):
    reference, current = np.random.default_rng(0).integers(0, 60, (2, 150, 6, 8, 3), dtype=np.uint8)
    current[:30, :2, :, 1] += 190
    section = saved(tmp_path, (layout(reference), layout(current)))
    assert colours(titled(section, "What the drifted rows look like")["params"]) == "g" * 6
    heat = np.array(titled(section, "Pixels most involved")["params"]["data"][0]["z"])
    assert heat.shape == (6, 8)
    assert heat[:2].min() > heat[2:].max()


def test_sentences_that_were_preprocessed_are_shown(tmp_path):
    tables, _ = embedded()
    lengths = {"preprocess": lambda texts: np.array([[text.count("p"), text.count("w")] for text in texts])}
    rows = findings(saved(tmp_path, [rows.text.tolist() for rows in tables], **lengths))
    assert rows[0]["sentence"].startswith("the app crashed")
    assert rows[0]["traits"] == "Phrases: “the app crashed”."


def test_a_page_is_made_from_files_or_a_bare_result(tmp_path):
    paths = [tmp_path / "reference.csv", tmp_path / "current.csv"]
    for rows, path in zip(drifted(), paths, strict=True):
        rows.to_csv(path, index=False)
    from_files, from_tables = (findings(saved(tmp_path, samples))[0] for samples in (paths, drifted()))
    assert from_files["tabs"] == from_tables["tabs"]
    assert f"200 rows of {paths[0]} against" in saved(tmp_path, paths)[0]["details"].replace("\u200b", "")
    assert saved(tmp_path, drifted(), explain=False)[0]["params"]["counters"][0]["label"] == "Drift is detected."


@pytest.fixture(scope="module")
def of_accounts(tmp_path_factory):
    path = tmp_path_factory.mktemp("accounts") / "page.html"
    save_report(result_of("accounts"), *accounts(), path)
    return page_widgets(path)


def test_a_row_has_the_number_that_the_summary_gives_it(of_accounts):
    numbered = re.findall(r"like (\w+ row (\d+))", result_of("accounts").summary())
    assert len(numbered) == 3
    for row, (words, position) in zip(findings(of_accounts), numbered, strict=True):
        assert row["landmark"].endswith(f": {words} (index {70_000 + int(position)})")
        assert row["tabs"]["Nearest rows"]["data"][0][0].startswith(f"{words} (index")


def test_a_finding_of_fewer_rows_shows_the_value_elsewhere(of_accounts):
    (row,) = (row for row in findings(of_accounts) if "Fewer" in row["direction"])
    age = dict(zip(row["tabs"]["Values"]["header"], row["tabs"]["Values"]["data"][0], strict=True))
    assert float(age["Elsewhere"]) == pytest.approx(50, abs=2)
    assert f"Elsewhere, age is typically {age['Elsewhere']}." in row["traits"]


def test_long_names_with_one_prefix_can_be_told_apart(of_accounts):
    rows = [row for row in findings(of_accounts) if "New" in row["direction"]]
    for texts in (
        [row["traits"] for row in rows],
        [title for row in rows for title in row["tabs"]],
        [line[0] for line in rows[0]["tabs"]["Values"]["data"]],
        rows[0]["tabs"]["Nearest rows"]["header"],
        [row["column"] for row in titled(of_accounts, "Each column on its own")["params"]["data"]],
        titled(of_accounts, "Columns most involved")["params"]["layout"]["yaxis"]["ticktext"],
    ):
        assert sorted(word for text in texts for word in ("online", "stores") if word in text) == ["online", "stores"]


def test_sections_say_what_they_compared_and_how():
    metrics = [LandmarkDrift(columns=TWINS[:1], method="mmd"), LandmarkDrift(exclude=TWINS, alpha=0.1)]
    snapshot = run(metrics, accounts(150), include_tests=True)
    headings = [widget for widget in widgets(snapshot) if "Compared" in (widget["details"] or "")]
    titles = [widget["params"]["counters"][0]["value"].replace("\u200b", "") for widget in headings]
    assert re.fullmatch("Landmark Drift in 'customer.*' by mmd", titles[0])
    assert re.fullmatch("Landmark Drift without '.*online.*', '.*stores.*'", titles[1])
    assert "Compared: age, error, shop." in headings[1]["details"]
    assert "alpha=0.1" in headings[1]["details"]
    assert len({test.name for test in snapshot.tests_results}) == len(snapshot.tests_results)


def test_sources_are_two_names(tmp_path):
    with pytest.raises(InputError, match="two names"):
        save_report(result_of("accounts"), *accounts(), tmp_path / "page.html", sources="ab")


def test_other_samples_than_those_tested_are_refused(tmp_path):
    reference, current = drifted()
    with pytest.raises(InputError, match="Pass the samples that were tested"):
        save_report(detect(reference, current), reference, current[:50], tmp_path / "page.html")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shown", [True, False])
def test_private_values_stay_out_of_every_output(tmp_path, shown):
    tables, definition = embedded()
    tables = [
        rows.assign(
            salary=7_654_000 + customers.spend,
            clinic="secret " + customers.plan,
            outcome="classified " + customers.plan,
            key=[f"passport{at}" for at in rows.index],
        ).set_axis([f"patient{at}" for at in rows.index])
        for rows, customers in zip(tables, drifted(), strict=True)
    ]
    preset = LandmarkDriftPreset(include_values=shown, describe=["outcome"])
    snapshot = run(preset, tables, definition | {"id_column": "key"}, include_tests=True)
    assert len(findings(widgets(snapshot))) >= 1
    path, plain = tmp_path / "page.html", [rows.drop(columns="photo") for rows in tables]
    save_report(detect(*plain, include_values=shown), *plain, path)
    (tmp_path / "report.html").write_text(snapshot.get_html_str(as_iframe=False), encoding="utf-8")

    pages = [json.dumps(page_widgets(page)) for page in (path, tmp_path / "report.html")]
    everything = "".join([snapshot.json(), snapshot.dumps(), *pages])
    secrets = [r"(?<![\w.-])765[45]\d{3}\b", "secret", "classified", "passport", "patient", "app crashed", "data:image"]
    assert [bool(re.search(secret, everything)) for secret in secrets] == [shown] * len(secrets)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flipped correlation", "new segment, 3% of rows"])
def test_joint_drift_that_the_stock_preset_misses_is_explained(name):
    (make, changed), rng = PROBLEMS[name], np.random.default_rng(100)
    stock, _, found, explained = verdicts(table(rng, 2000), make(rng, 2000), changed)
    assert (stock, found, explained) == (False, True, True)


@pytest.mark.slow
def test_the_section_stays_small_with_many_findings_long_text_and_noisy_pictures():
    rng, size = np.random.default_rng(0), 8000
    photos = list(rng.integers(0, 256, (50, 32, 32, 3), dtype=np.uint8))
    values = rng.normal(size=(2, size, 12))
    values[1, :3000] += 9 * np.vstack([np.eye(12)[:5], -np.eye(12)[5:10]]).repeat(300, axis=0)
    tables = [
        pd.DataFrame(rows)
        .add_prefix("🌧" * 80)
        .assign(text=[f"{at} {'🌧' * 500}" for at in range(size)], photo=[photos[at % 50] for at in range(size)])
        for rows in values
    ]
    assert len(titled(widgets(run(LandmarkDrift(), tables)), "Where the data drifted")["params"]["data"]) >= 8
    assert 250 < section_kb(*tables) < 500
