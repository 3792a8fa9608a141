from itertools import product

import pytest

from mlw_plugins.common.words import told_apart

STEM = "customer_account_rolling_thirty_day_average_transaction_value_"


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
