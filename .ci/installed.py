"""Check an installed copy, in an environment that has no host."""

from importlib.resources import files
from importlib.util import find_spec

import numpy as np

import mlw_plugins

assert "site-packages" in mlw_plugins.__file__
assert files("mlw_plugins").joinpath("py.typed").is_file()
assert not any(map(find_spec, ["adapters", "alibi_detect", "evidently"]))
assert all(map(find_spec, ["mlw_alibi", "mlw_cli", "mlw_evidently", "mlw_exporters", "mlw_mlserver"]))

reference, current = np.random.default_rng(0).normal(size=(2, 200, 3))
current[:30] += 5
result = mlw_plugins.detect(reference, current)
assert result.findings[0].position < 30
print(result.summary())
