"""Data and readers for the Evidently tests."""

import json

import evidently
import numpy as np
import pandas as pd

HOSTILE = [
    "</script><script>document.title='ran'</script>",
    "<!--<script>",
    "<b>bold</b><img src=x.png>",
    "![a](x.png) **b** &amp; %{x}",
]


def customers(size=200, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.normal(40, 10, size).round(1),
            "spend": rng.normal(500, 100, size).round(2),
            "plan": rng.choice(["basic", "plus"], size),
        }
    )


def drifted(size=200):
    """The first fifth of the current rows are old, spend a lot and have a new plan."""
    reference, current = customers(size), customers(size, seed=1)
    current.loc[: size // 5 - 1, ["age", "spend"]] += [60, 600]
    current.loc[: size // 5 - 1, "plan"] = "gold"
    return reference, current


def unchanged():
    return customers(), customers().sample(frac=1, random_state=0, ignore_index=True)


def hostile():
    """Hostile text in every role: column names, categories, sentences, ids and an outcome."""
    names = {"age": HOSTILE[0], "spend": HOSTILE[2], "plan": HOSTILE[1]}
    levels = {"basic": HOSTILE[0], "plus": HOSTILE[3], "gold": HOSTILE[2]}
    tables = [
        rows.replace(levels)
        .rename(columns=names)
        .assign(
            key=[f"{HOSTILE[0]}{at}" for at in rows.index], note=[f"{HOSTILE[at % 4]} no {at}" for at in rows.index]
        )
        .assign(**{HOSTILE[3]: rows.plan.replace(levels)})
        for rows in drifted()
    ]
    return tables, {"id_column": "key", "text_columns": ["note"]}


def embedded(size=200):
    """Sentences and pictures with an embedding, in which the first fifth of the current rows stand apart."""
    tables = []
    for seed, moved in enumerate((0, size // 5)):
        rng, is_new = np.random.default_rng(seed), np.arange(size) < moved
        table = pd.DataFrame(rng.normal(size=(size, 6)) + 5 * is_new[:, None]).add_prefix("e")
        table["text"] = [f"{'the app crashed' if new else 'where is my card'} {at}" for at, new in enumerate(is_new)]
        table["photo"] = [np.full((8, 8, 3), [250, 0, 0] if new else [0, 0, 250], np.uint8) for new in is_new]
        tables.append(table)
    return tables, {"embeddings": {"meaning": [f"e{at}" for at in range(6)]}}


def run(metrics, tables, definition=None, include_tests=False, **keywords):
    defined = None if definition is None else evidently.DataDefinition(**definition)
    reference, current = (evidently.Dataset.from_pandas(table, defined) for table in tables)
    listed = metrics if isinstance(metrics, list) else [metrics]
    return evidently.Report(listed, include_tests=include_tests).run(current, reference, **keywords)


def entry(*arguments, **keywords):
    return run(*arguments, **keywords).dict()["metrics"][0]


def widgets(snapshot):
    return json.loads(snapshot.dumps())["widgets"]


def page_widgets(path):
    """The widgets in a saved page."""
    line = next(
        line for line in path.read_text(encoding="utf-8").splitlines() if line.strip().startswith("var metric_")
    )
    return json.loads(line.split(" = ", 1)[1].rstrip(";"))["widgets"][0]["widgets"]


def titled(section, title):
    return next((widget for widget in section if widget["title"] == title), None)


def findings(section):
    """Each row of the findings table, with its tabs by title."""
    table = titled(section, "Where the data drifted")
    parts = {part["id"]: part["params"] for part in table["additionalGraphs"]}
    return [
        row | {"tabs": {part["title"]: parts[part["id"]] for part in row["details"]["parts"]}}
        for row in table["params"]["data"]
    ]


def statuses(snapshot):
    return [test.status.value for test in snapshot.tests_results]
