"""What must hold of each loaded object. Compiled code checks no bounds, so a wrong index would read any memory."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

MOST_ITEMS = 2**24  # In anything whose length the file states without holding the items.

Facts = Iterator[tuple[str, Any]]  # A field's name, and whether it is sound. Each may rely on those before it.

_SCALARS: dict[Any, Any] = {int: int | np.integer, float: float | int | np.floating | np.integer, bool: int | np.bool_}
_FLOATS = np.float32, np.float64


def check(value: Any) -> None:
    """Raise ValueError unless the fields fit their annotations and each other. Stored parts are checked already."""
    cls = type(value)
    if not cls.__module__.startswith("mlw_plugins."):
        return
    # Options and methods check themselves, as they do for a caller.
    if is_dataclass(value) and not any(base.__name__ in ("Options", "Method") for base in cls.__mro__):
        _require(cls, ((item.name, _fits(getattr(value, item.name), item.type)) for item in fields(value)))
    if cls.__name__ in FACTS:
        _require(cls, FACTS[cls.__name__](value))


def _require(cls: type, facts: Facts) -> None:
    for name, sound in facts:
        if not sound:
            raise ValueError(f"its {cls.__name__} has a wrong type, size or value in {name.lstrip('_')}")


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if origin is Any or not isinstance(origin, type):
        return True
    if not isinstance(value, _SCALARS.get(origin, origin)):
        return False
    if origin is np.ndarray:
        return type(value) is np.ndarray
    if origin is float:
        return not isinstance(value, int) or abs(value) < 2**63
    if not parts or not isinstance(value, Collection):
        return True
    if isinstance(value, Mapping):
        return all(_fits(pair, tuple[parts]) for pair in value.items())  # type: ignore[valid-type]
    if origin is tuple and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(_fits, value, parts))
    return all(_fits(item, parts[0]) for item in value)


def _array(array: Any, dtypes: Any, *shape: int | None, finite: bool = True) -> bool:
    """None stands for any length."""
    return (
        type(array) is np.ndarray
        and array.dtype in (dtypes if isinstance(dtypes, tuple) else (dtypes,))
        and array.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
        and (not finite or bool(np.isfinite(array).all()))
    )


def _indices(array: Any, size: float, length: int | None = None) -> bool:
    return _array(array, (np.int32, np.int64), length) and bool(((array >= 0) & (array < size)).all())


def _shares(record: Any, *names: str) -> Facts:
    return ((name, getattr(record, name) is None or 0 <= getattr(record, name) <= 1) for name in names)


def _is_bandwidth(sigma: float) -> bool:
    return 1e-15 <= sigma <= 1e30


def _is_precision(name: str) -> bool:
    return name in ("float16", "float32", "float64")


def _column(column: Any) -> Facts:
    yield "precision", _is_precision(column.precision)
    yield "levels", column.rest != "form" or len(column.levels) >= 4
    yield "usual", column.usual is None or 0 <= column.usual <= len(column.levels)


def _array_schema(schema: Any) -> Facts:
    yield "precision", _is_precision(schema.precision)
    yield "shape", min(schema.shape, default=1) > 0 and (width := math.prod(map(int, schema.shape))) <= MOST_ITEMS
    yield "kept", schema.kept is None or _indices(np.array(schema.kept), width)


def _encoder(encoder: Any) -> Facts:
    schema = encoder.schema  # An array's columns are counted, since naming millions of them is slow.
    n = len(schema.kept or range(math.prod(schema.shape))) if hasattr(schema, "kept") else len(schema.columns)
    yield "centres", n and _array(encoder.centres, np.float64, n)
    yield "spreads", _array(encoder.spreads, np.float64, n, finite=False) and (encoder.spreads > 0).all()
    yield "unit", 0 < encoder.unit < math.inf
    for name in ("numbers", "gappy", "categories"):
        yield name, _indices(at := getattr(encoder, name), n) and len(np.unique(at)) == len(at)
    yield "categories", all(encoder.columns[at].form == "category" for at in encoder.categories)


def _conditions(conditions: Any) -> Facts:
    yield "column", _indices(conditions.column, math.inf)
    for name in ("low", "high"):
        yield name, _array(getattr(conditions, name), np.float64, len(conditions.column), finite=False)


def _fold(fold: Any) -> Facts:
    yield "rates", _array(fold.rates, _FLOATS, len(fold.leaves) + 1)
    yield "prior", 0 < fold.prior < 1


def _contrast(contrast: Any) -> Facts:
    yield "anchors", _array(contrast.anchors, np.float32, None, None) and (n := len(contrast.anchors))
    yield "sigma", _is_bandwidth(contrast.sigma)
    yield "offsets", _array(contrast.offsets, _FLOATS, n, 1)
    yield "folds", contrast.folds and all(_array(fold.weights, _FLOATS, n) for fold in contrast.folds)
    yield "findings", all(0 <= score <= 1 for _, score in contrast.findings)


def _projection(projection: Any) -> Facts:
    for name in ("reference", "current"):
        yield name, _array(points := getattr(projection, name), _FLOATS, None, 2)
        yield f"{name}_positions", _indices(getattr(projection, f"{name}_positions"), math.inf, len(points))


def _suits(value: Any, encoder: Any) -> bool:
    """Whether every region and model within ``value`` is of the rows that this encoder gives."""
    if isinstance(value, tuple | list):
        return all(_suits(item, encoder) for item in value)
    match type(value).__name__:
        case "Ball" if value.centre.shape != (encoder.width,):
            return False
        case "Contrast" if value.anchors.shape[1] != encoder.width:
            return False
        case "NewLevels":
            return 0 <= value.column < len(encoder.centres) and _array(value.readings, np.float64, None)
        case "Conditions":
            return _indices(value.column, len(encoder.centres))
    return not is_dataclass(value) or all(_suits(getattr(value, item.name), encoder) for item in fields(value))


def _landmark(landmark: Any) -> Facts:
    yield "sample", landmark.sample in ("reference", "current")
    yield "direction", landmark.direction in ("over", "under")
    yield "position", landmark.position >= 0
    yield from _shares(landmark, "p_value", "reference_share", "current_share")
    yield "region", landmark._reader is None or _suits(landmark._region, landmark._reader.encoder)
    yield "summary", landmark.summary()  # It fails unless the optional fields come in the sets that words need.


def _result(result: Any) -> Facts:
    yield from _shares(result, "p_value", "alpha", "effect_size", "min_effect")
    yield "null_distribution", _array(result.null_distribution, _FLOATS, None) and result.n_permutations
    for name in ("reference", "current"):
        size, scores = getattr(result, f"n_{name}"), getattr(result, f"{name}_scores")
        yield (
            f"n_{name}",
            all(mark.position < size for mark in result.landmarks + result.findings if mark.sample == name),
        )
        yield f"{name}_scores", size > 0 and (scores is None or _array(scores, _FLOATS, size))
    yield "findings", all(finding.reference_share or finding.current_share for finding in result.findings)
    yield "contrast", result._reader is None or _suits(result._contrast, result._reader.encoder)
    yield "summary", result.summary()


def _online(detector: Any) -> Facts:
    fit = detector._fit
    views, gauge, exemplars = fit.views, fit.gauge, fit.exemplars
    for part in (fit, fit.reader, views, views.kernel, gauge, exemplars):  # These are stored as plain dicts.
        check(part)
    yield "reader", fit.reader.schema is views.encoder.schema and all(0 < n <= MOST_ITEMS for n in fit.reader.shape)
    yield "landmarks", _array(views.landmarks, np.float32, None, views.encoder.width) and len(views.landmarks)
    yield "basis", _array(views.basis, np.float64, None, len(views.landmarks))
    n = views.n_local + len(views.basis)
    yield "views", _array(views.origins, np.float64, n) and _array(views.gains, np.float64, n)
    yield "gauge", gauge.n_local == views.n_local and all(_array(a, _FLOATS, n) for a in (gauge.centres, gauge.weights))
    yield "marks", _array(gauge.marks, _FLOATS, 2, 2) and (gauge.marks[:, 1] > 0).all()
    yield "threshold", math.isfinite(gauge.threshold + gauge.dither)
    yield "exemplars", _array(exemplars.views, np.int16, None, n) and (m := len(exemplars.views))
    yield (
        "exemplars",
        _indices(exemplars.positions, math.inf, m) and len(exemplars.labels) == len(exemplars.values) == m,
    )
    yield "start", _array(fit.start, np.int16, None, n) and (size := len(fit.start))
    yield "window", _array(detector._window, np.int16, size, n)
    yield "rows", len(detector._rows) == size and _fits(detector._rows, list[tuple[Any, Any]])
    yield "time", type(detector._time) is int and 0 <= detector._time < 2**62
    yield "settings", _fits((detector._include_values, detector._preprocess), tuple[bool, Callable | None])


# By class name, so that storage need not import the classes that use it.
FACTS: dict[str, Callable[[Any], Any]] = {
    "Column": _column,
    "ArraySchema": _array_schema,
    "Encoder": _encoder,
    "Conditions": _conditions,
    "Rule": lambda rule: [("conditions", len(rule.conditions))],
    "Ball": lambda ball: [("centre", _array(ball.centre, np.float32, None)), ("radius", ball.squared_radius >= 0)],
    "Fold": _fold,
    "Contrast": _contrast,
    "Projection": _projection,
    "Landmark": _landmark,
    "DriftResult": _result,
    "Options": lambda options: [("client", options.client is None)],
    "RadialKernel": lambda kernel: [("sigmas", kernel.sigmas and all(map(_is_bandwidth, kernel.sigmas)))],
    "OnlineDetector": _online,
}
