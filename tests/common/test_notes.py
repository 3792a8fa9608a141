"""A note is its Python text, and keeps its code and options wherever a result goes."""

import copy
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, Options, detect, load, monitor, save, worded
from mlw_plugins.common.notes import joined, note, prefixed

FIXTURE = Path(__file__).with_name("note_format_1.mlw")  # Holds `example()`. Never rewrite it.


def example():
    cure = "Set {header=False}, {alpha=} or {groups}[[, or call {preprocess:name}]]."
    return note("example", "Column {name!r} fails {min_rows:name}.", cure, name="groups={seed}", alpha=0.25)


def spell(setting):
    return f"<{setting}>"


def reloaded(value):
    save(value, file := io.BytesIO())
    return load(file)


def rows():
    return pd.DataFrame({"order_id": np.arange(120), "x": np.random.default_rng(0).normal(size=120), "one": 1})


def test_options_are_data_and_users_text_is_not():
    said = "Column 'groups={seed}' fails "
    assert example() == said + "min_rows. Set header=False, alpha=0.25 or groups=, or call preprocess."
    assert worded(example(), spell) == said + "<min_rows>. Set <header=False>, <alpha=0.25> or <groups=>."
    assert worded("Give groups=.", spell) == "Give groups=."


def test_a_longer_text_keeps_the_options():
    longer = prefixed("In {May}: ", example())
    assert (longer.code, longer.cure) == ("example", example().cure)
    assert worded(longer, spell) == "In {May}: " + worded(example(), spell)
    assert worded(joined([example(), "Then {stop}."]), spell) == worded(example(), spell) + " Then {stop}."


@pytest.mark.parametrize("carry", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)), reloaded])
def test_warnings_survive(carry):
    result = detect(rows()[::2], rows()[1::2], n_permutations=19, explain=False)
    assert [warning.code for warning in result.warnings[:2]] == ["form-only", "constant"]
    for before, after in zip([example(), *result.warnings], [carry(example()), *carry(result).warnings], strict=True):
        assert (after, vars(after), worded(after, spell)) == (before, vars(before), worded(before, spell))


def test_json_holds_plain_text():
    result = detect(rows()[::2], rows()[1::2], n_permutations=19, explain=False)
    assert {type(warning) for warning in result.to_dict()["warnings"]} == {str}
    assert json.loads(json.dumps(result.to_dict()))["warnings"] == result.warnings


def test_a_timeline_keeps_its_windows_codes():
    timeline = monitor(rows(), window=56, explain=False)
    warning = next(warning for warning in timeline.warnings if warning.code == "form-only")
    assert warning.startswith("In rows 56-111: ")
    assert worded(warning, spell).endswith("set <column_types={'order_id': 'categorical'}>.")
    assert worded(timeline.windows[-1].note, spell) == "The window has 8 rows, and <min_rows> is 10."


def test_an_error_keeps_its_options_between_processes():
    with pytest.raises(InputError, match=r"^alpha is 2\. ") as caught:
        Options(alpha=2)
    assert worded(pickle.loads(pickle.dumps(caught.value)).args[0], spell).startswith("<alpha> is 2. ")


def test_a_stored_note_opens():
    stored = load(FIXTURE)
    assert (stored, vars(stored), worded(stored, spell)) == (example(), vars(example()), worded(example(), spell))
