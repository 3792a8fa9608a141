"""From the flags that name a model's columns to a `Model`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import click

from mlw_plugins import Model
from mlw_plugins.hosting import require

_SETTINGS = "target", "metric", "tolerance", "decision", "positive"


def make_model(given: Mapping[str, Any]) -> Model | None:
    settings = {name: given[name] for name in _SETTINGS if given[name] is not None}
    if not (names := given["prediction"]):
        if settings:
            raise click.UsageError(f"--{next(iter(settings))} describes a model. Name its output with --prediction.")
        return None
    require("sklearn", "model")
    with suppress(ValueError):
        settings["decision"] = float(settings.get("decision", ""))
    has_classes = len(names) > 1 and all("=" in name for name in names)
    return Model(dict(name.split("=", 1) for name in names) if has_classes else names, **settings)
