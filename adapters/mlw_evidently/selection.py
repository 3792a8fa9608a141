"""From two Evidently datasets and their definitions to the tables and options of one test."""

import re
from dataclasses import dataclass

import pandas as pd
from evidently import ColumnType, DataDefinition, Dataset
from evidently.core.datasets import infer_column_type

from mlw_evidently.models import defined_model
from mlw_evidently.samples import HostSample, HostSamples, first_cell
from mlw_evidently.settings import Settings
from mlw_evidently.thumbnails import is_picture
from mlw_plugins import InputError, Model, Options, containers
from mlw_plugins.hosting import TIME_PARTS, quoted

_FEATURES = {ColumnType.Numerical, ColumnType.Categorical}
_MOST_LISTED = 12
_TIMES = {ColumnType.Datetime, ColumnType.Date}


@dataclass(frozen=True, eq=False)
class HostSelection:
    reference: pd.DataFrame
    current: pd.DataFrame
    options: Options
    samples: HostSamples
    notes: list[str]


class Columns:
    """What the definitions say of each column. Evidently infers types for each dataset apart, so both are read."""

    def __init__(self, reference: Dataset | None, current: Dataset, settings: Settings, title: str) -> None:
        if reference is None:
            raise InputError(f"{title} needs a reference. Pass one: report.run(current, reference).")
        self._settings = settings
        self._are_named = settings.columns is not None or settings.embeddings is not None
        datasets = {"reference": reference, "current": current}
        for name, dataset in datasets.items():
            if not len(dataset.as_dataframe()):
                raise InputError(f"{title}: the {name} data is empty. Drift is a difference between two samples.")
        own = [_renamed(dataset.as_dataframe(), {}) for dataset in datasets.values()]
        aligned = {twin: name for name, twin in containers.match_names(own[0].columns, own[1].columns).items()}
        self._tables = own[0], _renamed(own[1], aligned)
        self._types: dict[str, set[ColumnType | None]] = {}
        inferred: dict[str, set[ColumnType]] = {}
        for dataset, table, renamed in zip(datasets.values(), own, self._tables, strict=True):
            for name, common in zip(table.columns, renamed.columns, strict=True):
                self._types.setdefault(common, set()).add(_defined_type(dataset.data_definition, name))
                inferred.setdefault(common, set()).add(infer_column_type(table[name]))
        # Evidently does not record what the user stated, but it shows wherever inference gives something else.
        self._declared = {name for name, kinds in self._types.items() if kinds - inferred[name] - {None}}
        self._unlisted = {name for name, kinds in self._types.items() if None in kinds and len(inferred[name]) == 1}

        definitions = [dataset.data_definition for dataset in datasets.values()]
        self.embeddings = {
            name: list(map(str, names)) for d in definitions for name, names in (d.embeddings or {}).items()
        }
        self._embedded = {name: embedding for embedding, names in self.embeddings.items() for name in names}
        self._outcomes = {name: kind for d in definitions for name, kind in _outcomes(d).items()}
        self._predictions = [n for d in definitions for n in _predictions(d) if all(n in t for t in self._tables)]
        self._id = next((d.id_column for d in definitions if d.id_column), None)
        self._timestamp = next((d.timestamp for d in definitions if d.timestamp), None)
        self._bookkeeping = {name for d in definitions for name in _bookkeeping(d)}
        self._structure = {settings.groups, settings.usual_variation, *map(self._context_column, settings.given)}
        self._check_names()
        kinds = {embedder.kind for embedder in Options(embed=settings.embed).embed}
        self._compares_text = "text" in kinds or not self.embeddings  # Otherwise an embedding stands for it.
        pictured = [settings.images] if settings.images else list(filter(self._holds_pictures, self._types))
        self._images = pictured if "image" in kinds else []
        self._definitions = definitions

    def model(self) -> Model | None:
        return defined_model(self._definitions, self._settings, [n for n in self._tables[0] if n in self._tables[1]])

    @property
    def compares_outcomes(self) -> bool:
        """Whether the user asked to test a target, which a model would keep out."""
        return not (self._outcomes.keys() - self._predictions).isdisjoint(
            [*(self._settings.columns or ()), *self.features()]
        )

    def features(self) -> list[str]:
        """The numerical, categorical and text columns that are neither in an embedding nor have another role."""
        settings, embedded = self._settings, self._embedded.keys()
        taken = {*embedded, *self._outcomes, *self._bookkeeping, *settings.describe, *self._structure, settings.images}
        asked = (settings.column_types or {}).keys() - embedded - {*settings.describe, *self._structure}
        asked |= {*self._images}
        return [
            name
            for name in self._types
            if name not in settings.exclude and (name in asked or (name not in taken and self._is_feature(name)))
        ]

    def select(self, with_embeddings: bool, model: Model | None) -> HostSelection:
        settings, embedded, tested = self._settings, self._embedded, self._tested(with_embeddings)
        outputs = model.watched if model else []  # These can be both tested and described.
        unwanted = {*tested} - {*outputs} | {*settings.exclude, *self._structure}
        outcomes = [name for name, kind in self._outcomes.items() if kind and name in self._types]
        describe = [name for name in dict.fromkeys([*outcomes, *settings.describe]) if name not in unwanted]
        texts = [name for name, kinds in self._types.items() if kinds == {ColumnType.Text} and name != settings.images]
        watched = self._watched({*unwanted, *describe})
        taken = {*unwanted, *describe, *watched}
        carried = [name for name in [self._id, *texts] if name in self._types and name not in taken]
        passed = {*tested, *describe, *watched, *carried, *self._structure, *(model.columns if model else ())}

        types = {name: "categorical" for name in tested if self._is_coded(name)}
        types |= {name: "categorical" for name in settings.given if name in self._declared and self._is_coded(name)}
        types |= {name: "embedding" for name in tested if name in embedded}
        types |= {name: "text" for name in tested if name in texts and name in self._declared}
        types |= {name: "image" for name in tested if name in self._images}
        types = {name: kind for name, kind in types.items() if all(name in table for table in self._tables)}
        types |= {name: "form" for name in watched if name in self._bookkeeping or name in self._declared}
        types |= {name: "categorical" for name in describe if self._outcomes.get(name) == "categorical"}
        types |= {name: kind for name, kind in (settings.column_types or {}).items() if name in passed}
        untested = [*carried, *(name for name in outputs if name not in tested and name in self._types)]
        options = settings.options() | {
            "exclude": untested,
            "describe": describe,
            "column_types": types,
            "model": model,
        }
        options["given"] = list(map(self._context_name, settings.given))
        options["columns"] = None if settings.columns is None else tested
        if settings.scale is None and len({embedded.get(name) for name in tested}) == 1 and tested[0] in embedded:
            options["scale"] = False  # An embedding's coordinates share one unit.

        reference, current = (table.loc[:, table.columns.isin(passed)] for table in self._tables)
        shown = {
            *tested,
            *describe,
            *settings.given,
            *texts,
            self._id,
            settings.images,
            *filter(self._holds_objects, self._types),
        }
        earlier, later = (
            HostSample(name, table.loc[:, table.columns.isin(shown - {*settings.exclude})], self._id, settings.images)
            for name, table in zip(("reference", "current"), self._tables, strict=True)
        )
        categories = {name for name, kind in types.items() if kind == "categorical"}
        samples = HostSamples(earlier, later, embedded, categories)
        notes = self._notes([*tested, *watched])
        if forms := [name for name in watched if types.get(name) == "form"]:
            listed = quoted(forms, _MOST_LISTED)
            notes.append(f"Only the gaps and the form of these ids, times and texts are compared: {listed}.")
        return HostSelection(reference, current, Options.from_keywords(options), samples, notes)

    def _context_name(self, name: str) -> str:
        """A bare part of a time, such as "hour", is one of the definition's timestamp, or else of the only time."""
        clocks = [self._timestamp] if self._timestamp else [n for n, kinds in self._types.items() if kinds & _TIMES]
        return f"{clocks[0]}.{name}" if name in TIME_PARTS and name not in self._types and len(clocks) == 1 else name

    def _context_column(self, name: str) -> str:
        column = name if name in self._types else self._context_name(name).rpartition(".")[0]
        if column not in self._types:
            raise InputError(
                f"given names {name!r}, which neither dataset has. Choose among {quoted(self._types, _MOST_LISTED)}, "
                "or name a column of times and its part, as in 'ordered_at.hour'."
            )
        return column

    def _tested(self, with_embeddings: bool) -> list[str]:
        settings = self._settings
        if self._are_named:
            names = [*(settings.columns or []), *self.embeddings.get(settings.embeddings or "", [])]
        else:
            names = [*self.features(), *(self._embedded if with_embeddings else ()), *self._predictions]
        if absent := [name for name in names if name not in self._types]:
            raise InputError(f"The data definition has {absent[0]!r} in an embedding, but the data has no such column.")
        if not (tested := [name for name in dict.fromkeys(names) if name not in settings.exclude]):
            raise InputError(
                f"There is no usable column among {quoted(self._types, _MOST_LISTED)}: ids, timestamps, targets "
                "and excluded columns are left out. Name some in columns=, or define embeddings."
            )
        return tested

    def _watched(self, taken: set[str | None]) -> list[str]:
        """Ids, times and text, whose gaps and form can break too. Text that has embeddings is watched through them."""
        if self._are_named:
            return []
        kinds = _TIMES | (set() if self.embeddings else {ColumnType.Text})
        return [
            name
            for name, own in self._types.items()
            if (name in self._bookkeeping or own & kinds)
            and name not in {*taken, *self._outcomes, self._settings.images}
            and all(name in table for table in self._tables)
            and not self._holds_objects(name)
        ]

    def _notes(self, tested: list[str]) -> list[str]:
        """Columns that are left out on Evidently's guess alone."""
        settings = self._settings
        if self._are_named:
            return []
        guessed = {*_TIMES, ColumnType.List} | (set() if self.embeddings else {ColumnType.Text})
        accounted = {*tested, *settings.exclude, *settings.describe, *self._outcomes, *self._structure, settings.images}
        names = [name for name, kinds in self._types.items() if kinds & guessed and name not in accounted]
        cure = "To compare one, give its type in column_types=."
        return [f"Timestamps, text and lists are left out: {quoted(names, _MOST_LISTED)}. {cure}"] if names else []

    def _check_names(self) -> None:
        settings = self._settings
        named = {"columns": settings.columns, "exclude": settings.exclude, "describe": settings.describe}
        named |= {"column_types": list(settings.column_types or {})}
        named |= {
            option: [name] for option in ("groups", "images", "usual_variation") if (name := getattr(settings, option))
        }
        for option, names in named.items():
            if absent := [name for name in names or [] if name not in self._types]:
                raise InputError(
                    f"{option} names {quoted(absent, _MOST_LISTED)}, which neither dataset has. "
                    f"Choose among {quoted(self._types, _MOST_LISTED)}."
                )
        if settings.images and not all(settings.images in table for table in self._tables):
            raise InputError(f"images names {settings.images!r}, which only one dataset has. Add it to the other.")
        if settings.embeddings is not None and settings.embeddings not in self.embeddings:
            raise InputError(
                f"The data definition has no embeddings named {settings.embeddings!r}. "
                f"Add DataDefinition(embeddings={{{settings.embeddings!r}: [its columns]}})."
            )

    def _is_feature(self, name: str) -> bool:
        kinds = self._types[name]
        if kinds == {ColumnType.Text}:
            return self._compares_text and all(name in table for table in self._tables)
        if name in self._declared or name in self._unlisted:
            return kinds <= _FEATURES
        # Evidently does not know nullable, unsigned or mixed columns, and takes a small batch's categories for text.
        return bool(kinds & {*_FEATURES, ColumnType.Unknown}) and not self._holds_objects(name)

    def _is_coded(self, name: str) -> bool:
        """Whether a column is a category that the core would take for something else, such as a number."""
        if self._types[name] != {ColumnType.Categorical}:
            return False
        cells = [str(first_cell(table[name])).strip() for table in self._tables if name in table]
        return name in self._declared or all(re.fullmatch(r"[-+]?\d+\.?\d*", cell) for cell in cells)

    def _holds_pictures(self, name: str) -> bool:
        return all(name in table and is_picture(first_cell(table[name])) for table in self._tables)

    def _holds_objects(self, name: str) -> bool:
        cells = [table[name] for table in self._tables if name in table and table[name].dtype == object]
        return any(not pd.api.types.is_scalar(first_cell(part)) for part in cells)


def _renamed(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """The same cells under names that are text, as a definition's are."""
    view = table.copy(deep=False)
    view.columns = [names.get(str(name), str(name)) for name in table.columns]
    return view


def _defined_type(definition: DataDefinition, name: str) -> ColumnType | None:
    """None for a column that the user's lists leave out."""
    kind = definition.get_column_type(name)
    if kind == ColumnType.Unknown and name not in definition.get_unknown_columns():
        return None
    return kind


def _outcomes(definition: DataDefinition) -> dict[str, str | None]:
    """Predictions and targets, each with the type as which it is described, if it is."""
    outcomes: dict[str | None, str | None] = {}
    for task in definition.classification or []:
        several = isinstance(task.prediction_probas, list)
        outcomes |= dict.fromkeys(task.prediction_probas) if several else {task.prediction_probas: "numeric"}
        outcomes |= {task.prediction_labels: "categorical", task.target: "categorical"}
    for scored in [*(definition.regression or []), *(definition.ranking or [])]:
        outcomes |= {scored.prediction: "numeric", scored.target: "numeric"}
    outcomes |= {getattr(definition.llm, role, None): "categorical" for role in ("predictions", "target")}
    return {name: kind for name, kind in outcomes.items() if name is not None}


def _predictions(definition: DataDefinition) -> list[str]:
    names = [task.prediction for task in definition.regression or []]
    for task in definition.classification or []:
        chances = task.prediction_probas
        names += [*(chances if isinstance(chances, list) else [chances]), task.prediction_labels]
    return [name for name in names if name is not None]


def _bookkeeping(definition: DataDefinition) -> list[str | None]:
    ids = [name for task in definition.ranking or [] for name in (task.user_id, task.item_id)]
    service = definition.service_columns.dict().values() if definition.service_columns else []
    return [definition.id_column, definition.timestamp, *ids, *service]
