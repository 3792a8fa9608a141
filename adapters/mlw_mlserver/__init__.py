"""An MLServer runtime for saved detectors. Set ``"implementation": "mlw_mlserver.DriftRuntime"``."""

from mlw_plugins.hosting import require

require("mlserver", "mlserver")

from mlw_mlserver.runtime import DriftRuntime  # noqa: E402

__all__ = ["DriftRuntime"]
