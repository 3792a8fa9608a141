"""The screen itself, and the doors that are not jobs."""

import json
import logging
import sqlite3
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mlw_cli import main
from mlw_plugins import InputError, OnlineDetector, detect
from mlw_plugins.common.notes import note, split_note
from mlw_plugins.common.privacy import Screen, hidden, screened
from tests.markers import WORD, found, marked

SECRET = "zq secret/+\\"


@pytest.fixture
def screen():
    made = Screen()
    made.keep_secret(SECRET, "${SECRET}")
    made.keep_login("https://ann:zqpass@host/a?sig=zqsig&page=2")
    return made


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"in {SECRET}.", "in ${SECRET}."),
        (repr(SECRET), "'${SECRET}'"),
        ("/ZQ%20SECRET%2F%2B%5C?", "/${SECRET}?"),
        ("${SECRET}", "${SECRET}"),
        ("https://ann:zqpass@host/a?sig=zqsig&page=2", "https://ann:***@host/a?sig=***&page=2"),
    ],
)
def test_a_secret_is_hidden_in_every_form_and_only_while_its_screen_is_up(screen, text, shown):
    with screen:
        made = note("code", "{text}", text=text)
        assert [hidden(text), str(InputError(text)), made, made.fields["text"]] == [shown] * 4
        assert "zq" not in json.dumps(split_note(made)).lower()
    assert hidden(text) == text


def test_no_log_of_any_thread_shows_a_secret(screen, caplog):
    def work():
        log = logging.getLogger("a.library")
        log.warning("GET %s", SECRET)
        log.warning("It failed.", exc_info=OSError(SECRET))

    with screen, ThreadPoolExecutor() as pool:
        pool.submit(work).result()
    assert (caplog.messages, "zq" in caplog.text) == (["GET ${SECRET}", "It failed."], False)


def test_an_errors_cause_stays_unless_it_shows_a_secret(screen):
    for cause, stays in ((OSError("plain"), True), (OSError(SECRET), False)):
        with pytest.raises(InputError) as caught, screen:
            raise InputError("It failed.") from cause
        assert (caught.value.__cause__ is cause) == stays


def test_an_unforeseen_error_keeps_its_lines_but_not_its_words():
    with pytest.raises(KeyError) as caught:
        {}[WORD]
    assert screened(caught.value) is caught.value
    with Screen(include_values=False):
        told = "".join(traceback.format_exception(screened(caught.value)))
    assert ("KeyError" in told, "{}[WORD]" in told, found([told])) == (True, True, [])


@pytest.mark.parametrize("shown", [True, False])
def test_a_readers_error_quotes_no_cell(tmp_path, shown):
    (path := tmp_path / "rows.npy").write_bytes(b"\x93NUMPY\x01\x00\x08\x00" + repr(WORD).encode())
    with pytest.raises(InputError) as caught:
        detect(path, path, include_values=shown)
    assert bool(found(traceback.format_exception(caught.value))) == shown


@pytest.mark.parametrize("shown", [True, False])
def test_the_command_withholds_a_databases_words(tmp_path, capsys, shown):
    pytest.importorskip("sqlalchemy")
    with closing(sqlite3.connect(tmp_path / "rows.db")) as database:
        marked(0).to_sql("rows", database)
    source = [f"sqlite:///{tmp_path}/rows.db", "--query", "select json_extract('{}', email) from rows"]
    with pytest.raises(SystemExit, match="2"):
        main(["compare", *source, *source, *["--no-values"] * (not shown)])
    said = capsys.readouterr().err
    assert ("cannot be queried" in said, bool(found([said]))) == (True, shown)


@pytest.mark.parametrize("shown", [True, False])
def test_an_online_alarm_withholds_the_words_of_the_users_function(shown):
    def amounts(rows):
        if is_broken:
            raise ValueError(WORD)
        return rows

    is_broken, rows = False, marked(0, 200)[["score"]].to_numpy()
    detector = OnlineDetector(rows, ert=50, window_size=10, n_runs=200, preprocess=amounts, include_values=shown)
    alarm, is_broken = detector.update_many(rows[:60] + 5)[-1], True
    assert ("could not be compared" in alarm.summary(), bool(found([alarm.summary()]))) == (True, shown)
