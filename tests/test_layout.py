"""Rules of the source that import-linter cannot hold."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for folder in ("mlw_plugins", "adapters")
    for path in (ROOT / folder).rglob("*.py")
}


def test_only_views_import_for_annotations_alone_and_only_results():
    found = {
        (path.split("/")[1], node.module.split(".")[1])
        for path, module in MODULES.items()
        for block in module.body
        if isinstance(block, ast.If) and ast.unparse(block.test) == "TYPE_CHECKING"
        for node in block.body
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mlw_")
    }
    assert found == {("present", "results")}
