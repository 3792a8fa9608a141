"""Which columns hold text or images, and whether each has what it needs to be compared."""

from collections.abc import Collection, Hashable, Mapping, Sequence

import pandas as pd

from mlw_plugins.common.errors import input_error
from mlw_plugins.encoding.columns import Column
from mlw_plugins.sources.images import are_images


def stated_alone(cells: pd.Series, kind: str) -> str:
    """The only column is what the model is for, however short or repeated its cells."""
    if kind == "text" and are_images(cells):
        raise input_error("The rows are images, and the model is for text.", "Use {embed='dinov2'}.")
    return kind


def check_contents(
    stated: Mapping[Hashable, str | None],
    columns: Sequence[Column],
    contents: Collection[str],
    embedded: Collection[str],
) -> None:
    """Raise unless each stated type can be compared, and each model has a column."""
    for name, kind in stated.items():
        if kind in ("text", "image") and not contents:
            cure = "Use batches with monitor[[()]], or turn it into vectors with {preprocess}."
            raise input_error(f"Column {str(name)!r} is typed {kind!r}, which is compared only in batches.", cure)
        if kind == "image" and kind not in contents:
            raise input_error(f"Column {str(name)!r} holds images, which need a model.", "Set {embed='dinov2'}.")
    for kind in embedded:
        if not any(column.content == kind for column in columns):
            cause = f"The model is for {'text' if kind == 'text' else 'images'}, and no column looks like that."
            cure = "Name the column, as in {column_types=}, or leave {embed:name} out."
            shapes = " An array of images has the shape (images, height, width[, channels])." * (not columns)
            raise input_error(cause + shapes * (kind == "image"), cure, column_types={"name": kind})
