"""`save` and `load`, and the base class through which other classes use them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from mlw_plugins.common.notes import Setting, note
from mlw_plugins.storage.archive import Location, StorageError, as_storage_error, label, read_archive, write_archive
from mlw_plugins.storage.codec import Packer, unpack, withholds_values
from mlw_plugins.storage.kinds import KINDS, Kind

T = TypeVar("T")


def save(obj: Any, path: Location, *, include_values: bool = False) -> None:
    """Write a detector, a result, a landmark, or a list or dict of them, to one file.

    A path is replaced in one step, so a crash leaves the old file or the new one. An open binary file
    works too. Functions are not stored: pass them to `load` again.

    A detector's file always holds its reference rows. Regions are made of raw values too, so those of a
    result made with ``include_values=False`` are written only if ``include_values`` is True here.
    """
    packer = Packer()
    root = packer.pack(obj, "The object")
    if any(map(withholds_values, packer.shared)) and not (include_values or isinstance(obj, Storable)):
        cause = "This was made with {made}, but its regions' centres and limits are raw values."
        cure = "Pass include_values=True to save them anyway, or store to_dict(), which holds none."
        raise StorageError(note("withheld-values", cause, cure, made=Setting("include_values", False)))
    _write(packer, root, path)


def save_without_withheld(obj: Any, path: Location) -> None:
    """Like `save`, but whatever was made with ``include_values=False`` is stored without its raw values."""
    packer = Packer(is_withholding=True)
    _write(packer, packer.pack(obj, "The object"), path)


def _write(packer: Packer, root: Any, path: Location) -> None:
    names = {
        field: getattr(function, "__name__", type(function).__name__) for field, function in packer.functions.items()
    }
    write_archive(path, {"functions": names, "objects": packer.objects, "root": root}, packer.arrays)


def load(path: Location, **functions: Callable[..., Any]) -> Any:
    """Return what `save` wrote. The keywords are the functions that it used, such as ``preprocess=``.

    Examples
    --------
    >>> import io, numpy as np
    >>> from mlw_plugins import Detector
    >>> file = io.BytesIO()
    >>> save(Detector(np.eye(3), alpha=0.01, preprocess=np.sqrt), file)
    >>> load(file, preprocess=np.sqrt).options.alpha
    0.01
    """
    contents = read_archive(path)
    with as_storage_error(path, "Restore it, or save it again." + " Check the functions given, too." * bool(functions)):
        _check_functions(contents.manifest["functions"], functions, path)
        return unpack(contents, functions)


def load_as(cls: type[T], path: Location, **functions: Callable[..., Any]) -> T:
    """Like `load`, for a caller who expects one class."""
    loaded = load(path, **functions)
    if not isinstance(loaded, cls):
        raise StorageError(
            f"{label(path)} holds a {type(loaded).__name__}, not a {cls.__name__}. Open it with mlw_plugins.load()."
        )
    return loaded


class Storable:
    """Gives a class ``save`` and ``load``, and lets `save` and `load` handle it.

    Declare ``class Counter(Storable, kind="my-package/counter")``; the kind is written in files, so it must
    never change. The state is a dict of numbers, text, arrays, tables, NumPy generators, methods, `Options`,
    results, other storable objects, and lists, tuples and dicts of those. A function in it is not stored,
    and `load` asks for it by its key.
    """

    def __init_subclass__(cls, kind: str | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if kind is not None:
            KINDS[cls] = Kind(kind, cls._get_state, cls._from_state)

    def _get_state(self) -> dict[str, Any]:
        """Everything on which later answers depend."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls: type[T], state: dict[str, Any]) -> T:
        raise NotImplementedError

    def save(self, path: Location) -> None:
        """Write this object to one file, replacing any earlier one in a single step."""
        save(self, path)

    @classmethod
    def load(cls: type[T], path: Location, **functions: Callable[..., Any]) -> T:
        """Return what ``save`` wrote. Functions are not stored, so pass them again as keywords."""
        return load_as(cls, path, **functions)


def _check_functions(needed: Mapping[str, str], given: Mapping[str, Any], path: Location) -> None:
    if missing := [field for field in needed if not callable(given.get(field))]:
        keywords = ", ".join(f"{field}={needed[field]}" for field in missing)
        message = (
            f"{label(path)} was saved with a function as {' and as '.join(missing)}, and functions are not stored. "
            f"Pass the same again, as in load(path, {keywords})."
        )
        raise StorageError("".join(filter(str.isprintable, message)))
    if unused := [field for field in given if field not in needed]:
        raise StorageError(f"{label(path)} was saved with no function as {unused[0]}. Leave that keyword out.")
