"""The arguments that the metric and the preset share."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from evidently._pydantic_compat import BaseModel
from evidently.pydantic_utils import FingerprintPart, get_value_fingerprint

from mlw_plugins import InputError, Method, Model, Options
from mlw_plugins.hosting import METHODS, check_keywords, to_plain

_LISTS = ("columns", "exclude", "describe", "given")


class Tester(BaseModel):
    """An Evidently model that holds options of the core, checks them at once, and can be stored as JSON."""

    method: Any = "fused"
    alpha: float = 0.05
    n_permutations: int | None = None
    seed: int | None = 0
    min_effect: float = 0.0
    n_jobs: int | None = None

    def __init__(self, **arguments: Any) -> None:
        # Evidently ignores a misspelt argument, which for include_values would publish private data.
        check_keywords(arguments, self.__fields__, f"{type(self).__name__} has no argument")
        if isinstance(stored := arguments.get("method"), Mapping):
            arguments["method"] = METHODS[stored["name"]](**{key: stored[key] for key in stored.keys() - {"name"}})
        if not isinstance(arguments.get("groups"), str | int | None):
            raise InputError("groups is not a column name. Add the labels to both datasets as a column, and name it.")
        if hasattr(arguments.get("given"), "shape") or not isinstance(arguments.get("usual_variation"), str | None):
            raise InputError(
                "given and usual_variation name columns here. For usual_variation, add a column to the reference that "
                "says which window each row is in, such as its week."
            )
        model = Model("prediction", None, arguments.get("model_metric"), arguments.get("tolerance"))  # To check these.
        options = Options(**_core_options(arguments), model=model)
        method = options.method
        assert isinstance(method, Method)
        # One spelling for each setting, or a dashboard would split "mlw" and MLW() into two series.
        arguments["method"] = method.name if _is_default(method) else method
        for name in arguments.keys() & _LISTS:
            if (names := getattr(options, name)) is not None:
                arguments[name] = [str(column) for column in names]
        if "embed" in arguments:
            names = [embedder.name for embedder in options.embed]
            arguments["embed"] = names[0] if len(names) == 1 else names or None
        super().__init__(**arguments)

    def options(self) -> dict[str, Any]:
        """The keyword arguments for `detect`."""
        return _core_options(self.__dict__)

    def dict(self, **keywords: Any) -> Any:
        values = super().dict(**keywords)
        if isinstance(self.method, Method) and "method" in values:
            values["method"] = {"name": self.method.name, **to_plain(self.method)}
        return values

    def get_field_fingerprint(self, field: str) -> FingerprintPart:
        value = getattr(self, field)
        # Evidently would take a dataclass by its fields alone, without its class.
        return get_value_fingerprint((value.name, value) if isinstance(value, Method) else value)


class Settings(Tester):
    columns: list[str] | None = None
    exclude: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    describe: list[str] = []  # noqa: RUF012
    column_types: Mapping[str, str] | None = None
    embeddings: str | None = None
    embed: str | list[str] | None = None
    images: str | None = None
    include_values: bool = True
    groups: str | None = None
    block_length: int | None = None
    given: list[str] = []  # noqa: RUF012
    usual_variation: str | None = None
    scale: bool | None = None
    approximate: bool | None = None
    memory_budget: int | None = None
    impact: bool = True
    model_metric: str | None = None
    tolerance: float | None = None
    alarm_on: str = "either"

    @property
    def asks_for_impact(self) -> bool:
        """Whether the user counts on it, so that a model which cannot be assessed is an error."""
        return self.model_metric is not None or self.tolerance is not None or self.alarm_on == "harm"


def _core_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {option.name: arguments[option.name] for option in fields(Options) if option.name in arguments}


def _is_default(method: Method) -> bool:
    return type(method) is METHODS.get(method.name) and method == type(method)()
