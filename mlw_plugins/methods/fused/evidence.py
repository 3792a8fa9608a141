"""The kinds of evidence that `Fused` combines."""

from mlw_plugins.compute.kernels import Kernel
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.methods.fused import by_column, by_context, by_distance, by_feature, by_topic  # noqa: F401 (they register)
from mlw_plugins.methods.fused.inputs import Inputs
from mlw_plugins.methods.fused.registry import KINDS, Evidence
from mlw_plugins.scans.levels import scan_categories
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import scan_rules


def gather(pool: Pool, candidates: Rows, kernel: Kernel) -> dict[str, Evidence]:
    inputs = Inputs(pool, candidates, kernel)
    with pool.aside() as start:  # The columns' scans share the cores with the distances'.
        of_columns = start(lambda: (scan_rules(pool), inputs.residuals, scan_categories(pool)))
        _ = inputs.around_candidates, inputs.smoothed
        of_columns()
    return {name: found for name, each in KINDS.items() if (found := each.compute(inputs))}
