"""The name of the test behind ``usual_variation``, which `mlw_plugins.history` runs."""

from dataclasses import dataclass
from typing import ClassVar

from mlw_plugins.storage.kinds import stored


@stored("method/usual")
@dataclass(frozen=True)
class BeyondUsual:
    """A window's counts are held against those of the windows before it. It is no two-sample test."""

    name: ClassVar[str] = "usual"
