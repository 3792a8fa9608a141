"""The command names its own flags in errors and warnings, and leaves users' text alone."""

import shlex

import pytest

from mlw_cli.commands import compare
from mlw_cli.messages import flag
from mlw_plugins import Setting
from tests.encoding.cases import table

COMPARE = "compare", "a.csv", "b.csv", "--permutations", 19


@pytest.mark.parametrize(
    ("setting", "typed"),
    [
        (Setting("skip_rows", 2), "--skip-rows 2"),
        (Setting("header", False), "--header no"),
        (Setting("separator", " "), "--separator ' '"),
        (Setting("n_permutations", None), "--permutations"),
        (Setting("groups"), "--groups"),
        (Setting("alpha", 0.05), "--alpha 0.05"),
        (Setting("approximate", False), "--exact"),
        (Setting("rolling", True), "--rolling"),
        (Setting("kernel", "gaussian"), "--set kernel=gaussian"),
    ],
)
def test_a_setting_is_spelt_as_a_flag(setting, typed):
    assert flag(setting) == typed


@pytest.mark.parametrize("name", ["it's $HOME", 'a,"b"', "x=y"])
def test_a_flag_that_names_a_column_can_be_pasted_in_a_shell(run, name):
    typed = f"{flag(Setting('column_types', {name: 'numeric'}))} {flag(Setting('exclude', [name]))}"
    given = compare.make_context("compare", [".", ".", *shlex.split(typed)]).params
    assert (given["column_types"], given["exclude"]) == ({name: "numeric"}, [name])


@pytest.mark.parametrize("name", ["groups=", "min_rows", "header=False", "{groups}", "[[x]]"])
def test_a_column_that_looks_like_an_option_keeps_its_name(run, name):
    table().assign(**{name: [*(at % 37 / 4 for at in range(len(table()) - 1)), "many"]}).to_csv("a.csv", index=False)
    table().to_csv("b.csv", index=False)
    cure = "Rename them, or leave them out with --exclude."
    assert f"{name!r} only in the reference. {cure}" in run(*COMPARE).err
    said = run("compare", "a.csv", "a.csv", "--permutations", 19).out
    assert f"Column {name!r} is read as numbers" in said
    assert f"set --type {shlex.quote(f'{name}=categorical')}." in said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--block-length", 0], "--block-length is 0. Use a whole number of at least 1."),
        (["--type", "x=ordinal"], "--type is 'ordinal'."),
        (["--alpha", 0.001], "With --permutations 19, no p-value can reach --alpha 0.001."),
        (["--groups", "x", "--block-length", 5], "--groups and --block-length each say"),
        (["--method", "bures", "--set", "sigma=1"], "Add --set kernel=gaussian,"),
        (["--method", "mlw", "--set", "n_candidates=none", "--approximate"], "--set n_candidates=None tries"),
    ],
)
def test_errors_name_flags(run, arguments, said):
    for name in ("a.csv", "b.csv"):
        table().to_csv(name, index=False)
    assert said in run(*COMPARE, *arguments).err
