from itertools import product

import pytest

from mlw_plugins.common.words import told_apart
from tests.present.cases import STEM, TWINS, result_of


@pytest.mark.parametrize("longest", [20, 24, 60])
@pytest.mark.parametrize(
    "names",
    [
        [f"{STEM}online", f"{STEM}in_store"],
        [f"{STEM}online_{STEM}", f"{STEM}in_store_{STEM}"],
        [f"{STEM}{first}_{STEM}{second}_{STEM}" for first, second in product("ab", "12")],
        ["x" * size for size in range(200, 212)],
        [f"{STEM}\n{STEM}", f"{STEM}\t{STEM}", "short"],
    ],
    ids=["at the end", "in the middle", "in two places", "in length", "in a control character"],
)
def test_names_that_differ_get_labels_that_differ(names, longest):
    labels = list(map(told_apart(names, longest), names))
    assert len(set(labels)) == len(names)
    assert all(len(label) <= longest and label.isprintable() for label in labels)


def test_a_label_keeps_the_word_in_which_its_name_differs():
    names = [f"{STEM}{word}_{STEM}" for word in ("online", "onsite")]
    label = told_apart(names, 24)
    assert [label(name).split("…")[1][:6] for name in names] == ["online", "onsite"]
    assert label("age") == "age"


def test_the_tables_and_sentences_of_a_terminal_tell_names_apart():
    view = result_of("accounts").view()
    gained = [finding for finding in view.findings if finding.change.value == "over"]
    for texts in (
        [row[0].text for row in view.columns.rows if row[0].value in TWINS],
        [finding.features.rows[0][0].text for finding in gained],
        [finding.sentence for finding in gained],
    ):
        assert sorted(word for text in texts for word in ("online", "stores") if word in text) == ["online", "stores"]
    assert all(word in text for word in ("online", "stores") for text in (view.columns.gist, view.compared))


def test_a_figure_keeps_each_findings_name_and_limit():
    pytest.importorskip("matplotlib")
    result = result_of("accounts")
    written = "".join(text.get_text() for text in result.plot().texts).replace(" ", "")
    assert len(result.findings) == 3
    assert all(finding.rule.replace(" ", "") in written for finding in result.findings)
    assert "Elsewhere,ageistypically" in written
