"""The ``--tiny`` flag of every benchmark: a run of seconds, which shows that it works and measures nothing."""

import argparse
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.stand_ins import write_stand_ins


def parse(parser: argparse.ArgumentParser, **tiny_defaults: object) -> argparse.Namespace:
    """Return the arguments. With ``--tiny`` these defaults apply, and ``--data`` defaults to synthetic stand-ins."""
    flag = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for each in (flag, parser):
        each.add_argument("--tiny", action="store_true", help="run for seconds, on synthetic data, only as a check")
    if flag.parse_known_args()[0].tiny:
        parser.set_defaults(**tiny_defaults)
        for action in parser._actions:  # argparse has no public way to make an option optional again.
            if action.dest == "data":
                action.required, action.default = False, stand_ins()
    return parser.parse_args()


def stand_ins() -> Path:
    """A folder of synthetic data files, which lasts as long as the process."""
    return Path(_filled_folder().name)


@cache
def _filled_folder() -> TemporaryDirectory:
    folder = TemporaryDirectory()
    write_stand_ins(Path(folder.name))
    return folder
