"""A Spark DataFrame as a source. It is computed once, because Spark may order its rows otherwise the next time."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.privacy import private
from mlw_plugins.sources.arrow import gathered
from mlw_plugins.sources.names import check_unique_names
from mlw_plugins.sources.origin import Held, Origin, with_origin
from mlw_plugins.sources.spool import spool

_PART_BYTES = 2**24


def from_spark(data: Any, name: str) -> Any:
    """A Spark DataFrame as a source of rows, and anything else as it is."""
    if not type(data).__module__.startswith("pyspark.sql."):
        return data
    if not hasattr(type(data), "mapInArrow"):
        return data  # A Row is a tuple.
    if data.isStreaming:
        raise InputError(f"{name.capitalize()} is a Spark stream, which has no end. Pass each batch of foreachBatch.")
    check_unique_names(data.columns, name)
    types: dict[str, Held] = {label: "whole" for label, kind in data.dtypes if kind.endswith("int")}
    tables = gathered(_batches(data, name), pa.table(dict.fromkeys(data.columns, pa.nulls(0))), _PART_BYTES)
    return with_origin(spool(tables, name), Origin("spark", types))


def _batches(frame: Any, name: str) -> Iterator[pa.Table]:
    """Spark's driver holds one partition at a time, and this process one batch.

    The DataFrame's own Arrow stream works in the same way, but fails on timestamps and on names with a dot.
    """

    def packed(batches: Iterator[Any]) -> Iterator[Any]:  # Nested, so that executors need not have this package.
        import pyarrow as pa

        for batch in batches:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as writer:
                writer.write_batch(batch)
            yield pa.record_batch({"batch": [sink.getvalue().to_pybytes()]})

    try:
        # Spark takes a dot in a name for a struct's field.
        numbered = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
        for row in numbered.mapInArrow(packed, "batch binary").toLocalIterator():
            yield pa.ipc.open_stream(pa.py_buffer(row.batch)).read_all().rename_columns(frame.columns)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"Spark could not compute {name} ({private(spark_cause(error))}). Check that the query runs, that its "
            "partitions fit the driver's memory, and that the executors' Python (PYSPARK_PYTHON) has pyarrow and "
            "pandas."
        ) from error


def spark_cause(error: Exception) -> str:
    """The telling line among the hundreds of a Java and a Python traceback."""
    lines = re.findall(r"\[[A-Z_.]{8,}\].*|^\w+Error: .*", str(error), re.MULTILINE) or str(error).splitlines()
    return lines[-1].strip()[:300] if lines else type(error).__name__
