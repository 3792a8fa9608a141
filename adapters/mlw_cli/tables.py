"""CSV output that a spreadsheet or a terminal can show without running anything."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins import DriftResult, containers
from mlw_plugins.hosting import printable

_BLOCK_ROWS = 20_000
_WIDEST_ARRAY = 256
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
# What would drive a terminal, reverse a line or fail to encode. Tabs and line ends are part of ordinary text.
_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_csv(blocks: Iterable[pd.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for at, block in enumerate(blocks):
            safe = block.apply(
                lambda cells: cells if cells.dtype.kind in "biufmM" else cells.astype(object).map(_escaped)
            )
            safe.rename(columns=_escaped).to_csv(file, header=at == 0, index=False, lineterminator="\r\n")


def _escaped(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    is_formula = _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return ("'" if is_formula else "") + _CONTROL.sub(lambda match: printable(match[0]), cell)


def scored_rows(result: DriftResult, sources: Sequence[Any]) -> Iterator[pd.DataFrame]:
    """Both samples in blocks: where each row is, its score, the first finding that holds it, and its values."""
    heads = [_values(source.take(np.arange(1))) for source in sources] if result.include_values else []
    names = list(dict.fromkeys(name for head in heads for name in containers.align_columns(head, heads[0].columns)))
    has_labels = any(head.index.tolist() != [0] for head in heads)
    scores: Any = result.reference_scores, result.current_scores
    for at, (sample, source) in enumerate(zip(("reference", "current"), sources, strict=True)):
        for start in range(0, source.n_rows, _BLOCK_ROWS):
            stop = min(start + _BLOCK_ROWS, source.n_rows)
            rows = source.piece(start, stop)()
            block = pd.DataFrame({"drift_sample": sample, "drift_position": np.arange(start, stop)})
            if has_labels:
                block["drift_row_id"] = list(rows.index) if isinstance(rows, pd.DataFrame) else None
            block["drift_score"] = np.round(scores[at][start:stop].astype(np.float64), 6)
            block["drift_finding"] = pd.array([None] * len(block), dtype="Int64")
            for number, finding in reversed(list(enumerate(result.findings, start=1))):
                block.loc[finding.contains(rows), "drift_finding"] = number
            if heads:
                values = containers.align_columns(_values(rows), heads[0].columns)
                values = values.reset_index(drop=True).reindex(columns=names)
                block = block.join(values.rename(columns={name: f"{name}_input" for name in block.columns}))
            yield block


def _values(rows: Any) -> pd.DataFrame:
    """Images and embeddings are of no use in a spreadsheet."""
    if not isinstance(rows, pd.DataFrame) and (rows.ndim > 2 or rows[:1].size > _WIDEST_ARRAY):
        return pd.DataFrame(index=range(len(rows)))
    table = containers.as_table(rows)
    return table.set_axis([str(name) for name in table.columns], axis=1)
