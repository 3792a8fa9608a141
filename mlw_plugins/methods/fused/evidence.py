"""The kinds of evidence that `Fused` combines."""

from mlw_plugins.compute.kernels import Kernel
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.methods.fused import by_column, by_context, by_distance, by_feature, by_topic  # noqa: F401 (they register)
from mlw_plugins.methods.fused.inputs import Inputs
from mlw_plugins.methods.fused.registry import KINDS, Evidence
from mlw_plugins.scans.pool import Pool


def gather(pool: Pool, candidates: Rows, kernel: Kernel) -> dict[str, Evidence]:
    inputs = Inputs(pool, candidates, kernel)
    return {name: found for name, each in KINDS.items() if (found := each.compute(inputs))}
