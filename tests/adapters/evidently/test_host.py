"""What the adapter assumes of Evidently. A failure here means that the host has changed."""

import pandas as pd
import pytest
from evidently import ColumnType, DataDefinition, Dataset, Regression
from evidently.core.metric_types import SingleValue, render_widgets
from evidently.legacy.renderers.html_widgets import header_text
from evidently.metrics import MeanValue
from evidently.metrics.group_by import GroupBy
from evidently.presets import DataDriftPreset

from mlw_evidently import LandmarkDrift
from tests.adapters.evidently.helpers import drifted, embedded, run


def test_misspelt_arguments_are_ignored():
    assert MeanValue(column="a", colum="b") == MeanValue(column="a")


def test_text_is_written_unescaped_into_a_script():
    assert '"label": "</script>"' in render_widgets([header_text(label="</script>")])


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", "uint8"])
def test_some_ordinary_types_are_unknown(dtype):
    assert Dataset.from_pandas(pd.DataFrame({"a": [0, 1]}, dtype=dtype)).column("a").type == ColumnType.Unknown


def test_types_depend_on_the_size_of_a_dataset():
    kinds = [Dataset.from_pandas(pd.DataFrame({"a": range(size)})).column("a").type for size in (5, 50)]
    assert kinds == [ColumnType.Categorical, ColumnType.Numerical]


def test_outcomes_and_embeddings_stay_among_the_features():
    definition = DataDefinition(regression=[Regression(target="a", prediction="b")], embeddings={"e": ["c"]})
    dataset = Dataset.from_pandas(pd.DataFrame(0.5, index=[0], columns=["a", "b", "c"]), definition)
    assert dataset.data_definition.numerical_columns == ["a", "b", "c"]


def test_group_by_takes_no_preset():
    with pytest.raises(ValueError, match="metric"):
        GroupBy(DataDriftPreset(), "plan")


def test_the_stock_preset_never_calls_an_embedding_method():
    tables, definition = embedded(30)
    tables = [rows.filter(regex=r"e\d") for rows in tables]
    entries = run(DataDriftPreset(embeddings=["meaning"]), tables, definition).dict()["metrics"]
    assert {entry["metric_name"].split("(")[0] for entry in entries} == {"DriftedColumnsCount", "ValueDrift"}


def test_a_reloaded_result_is_a_stock_value_with_its_widgets():
    snapshot = run(LandmarkDrift(), drifted())
    (value,) = type(snapshot).loads(snapshot.dumps()).metric_results.values()
    assert type(value) is SingleValue
    assert "Where the data drifted" in [widget.title for widget in value.widget]


def test_save_html_ignores_a_path(tmp_path):
    run(MeanValue(column="age"), drifted()).save_html(tmp_path / "page.html")
    assert not list(tmp_path.iterdir())
