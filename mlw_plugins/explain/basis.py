"""What a test took as expected, which every sentence on its result must allow for."""

from dataclasses import dataclass

from mlw_plugins.storage.kinds import stored


@stored("basis")
@dataclass(frozen=True)
class Basis:
    """The contexts whose mix may change; and the reference's windows, if their variation is usual.

    With a model, its metric, and whether the current rows' is known from labels.
    """

    given: tuple[str, ...] = ()
    n_windows: int = 0
    unit: str = "window"
    metric: str | None = None
    has_labels: bool = False
    only: str | None = None  # "text", "image" or "embedding", if one of those is all that was compared.
    has_embedding: bool = False
    is_descriptive: bool = False  # An alarm chose the rows, and positions count in the stream and the whole reference.

    @property
    def windows(self) -> str:
        return f"the {self.n_windows:,} reference {self.unit}{'s' * (self.n_windows > 1)}"
