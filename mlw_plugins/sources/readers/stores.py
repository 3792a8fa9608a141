"""Files behind a URL, through fsspec. No message quotes a driver, whose words may hold a key or an endpoint."""

import io
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from mlw_plugins.common.errors import InputError, MissingExtraError, require
from mlw_plugins.common.urls import has_login, without_secrets

_S3 = {"s3", "s3a"}
_BUCKETS = {*_S3, "gs", "gcs"}
_SMALL_BYTES = 2**22  # Fetched in one request, in place of one for each column.


@dataclass(frozen=True, repr=False)
class Stored:
    """A file or a folder in a store, with as much of `Path` as the readers use. It can be sent to another process."""

    url: str  # As it was opened, which for a part is its folder's.
    opening: str  # Each opening has its own client, so that it sees new parts and new credentials.
    key: str
    size: int | None = None
    is_folder: bool = False
    below: str = ""  # A part's path within the folder.
    version: str = ""  # Changes when the file does.

    def __str__(self) -> str:
        return without_secrets(self.url).rstrip("/") + f"/{self.below}" * bool(self.below)

    __repr__ = __str__

    @property
    def name(self) -> str:
        return str(self).partition("::")[0].rpartition("/")[2] or str(self).rpartition("/")[2]

    def is_dir(self) -> bool:
        return self.is_folder

    def is_file(self) -> bool:
        return not self.is_folder

    def resolve(self) -> "Stored":
        return self

    def read_bytes(self) -> bytes:
        with self.client() as store:
            return store.cat_file(self.key)

    def first_bytes(self, count: int) -> bytes:
        with self.client() as store:
            return store.cat_file(self.key, start=0, end=count) if self.size != 0 else b""

    def ranges(self) -> BinaryIO:
        """The file, of which only what is read is fetched."""
        if self.size is None or self.size <= _SMALL_BYTES:
            return io.BytesIO(self.read_bytes())
        with self.client() as store:  # A driver's read-ahead would fetch megabytes at each turn to another column.
            return _Ranges(self, store.open(self.key, "rb", cache_type="none"))  # type: ignore[return-value]

    def contents(self) -> list["Stored"]:
        """The files at any depth."""
        with self.client() as store:
            found = store.find(self.key, detail=True)
        start = len(self.key.rstrip("/"))
        return [
            replace(
                self, key=key, size=info["size"], is_folder=False, below=key[start:].lstrip("/"), version=_version(info)
            )
            for key, info in found.items()
        ]

    def lies_beside(self, pattern: str) -> bool:
        """Whether a folder above this one holds a match, as far as the login may look."""
        above = [self.key[: slash.start()] for slash in re.finditer("(?<=[^/])/(?=[^/])", self.key)]
        with self.client() as store:
            for folder in reversed(above):
                try:
                    if store.glob(f"{folder}/{pattern}"):
                        return True
                except PermissionError:
                    break
        return False

    @contextmanager
    def client(self) -> Iterator[Any]:
        """The file system, with its errors in our words."""
        try:
            yield _connect(self.url, self.opening, os.getpid())[0]
        except (MemoryError, InputError):
            raise
        except Exception as error:
            raise InputError(f"{self} cannot be read: {self._explain(error)}") from None

    def _explain(self, error: Exception) -> str:
        scheme, kind = _schemes(self.url)[-1], type(error).__name__
        status = getattr(error.__cause__, "status", None) or getattr(error, "status", None)
        login = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE" if scheme in _S3 else "the credentials"
        if re.search("Credential|Profile", kind):
            return f"no usable credentials were found. Set {login}."
        if isinstance(error, PermissionError) or status in (401, 403):
            return f"the store refused the login. Check {login}, and that they may list and read there."
        if isinstance(error, FileNotFoundError) and not isinstance(error.__cause__, OSError):
            # A driver words a missing bucket and a missing key alike, but keeps the store's own answer.
            is_bare = "/" not in self.url.rpartition("://")[2].rstrip("/")
            if scheme in _BUCKETS and (is_bare or "NoSuchBucket" in str(error.__cause__)):
                return (
                    "there is no such bucket. Check its name, and that the endpoint and the account are the right ones."
                )
            return "there is no such file or folder. Check the spelling, and that it has been written."
        endpoint = ", AWS_ENDPOINT_URL" * (scheme in _S3)
        return f"the store gave no usable answer ({kind}). Check the URL{endpoint} and the network, and try again."


Location = Path | Stored


class _Ranges(io.RawIOBase):
    """Arrow reads long after the file was opened, and the driver's errors then need our words too."""

    def __init__(self, path: Stored, file: Any) -> None:
        self._path, self._file = path, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        with self._path.client():
            return self._file.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


def locate(path: str | os.PathLike[str] | Stored) -> Location:
    """Return a local path, or what lies at a URL."""
    if isinstance(path, Stored):
        return path
    if not (isinstance(path, str) and re.match(r"(\w+::)*[A-Za-z][\w+.-]+://", path)):
        return Path(path).expanduser()
    for scheme in _schemes(path):
        _check_driver(scheme)
    unopened = Stored(path, uuid.uuid4().hex, "")
    if _schemes(path)[-1] in _BUCKETS and has_login(path):
        raise InputError(f"The URL of {unopened} holds a login. Remove it, and set the credentials in the environment.")
    with unopened.client() as store:
        key = _connect(path, unopened.opening, os.getpid())[1]
        if _schemes(path) in (["file"], ["local"]):
            return Path(key)
        info = store.info(key)
    return replace(unopened, key=key, size=info["size"], is_folder=info["type"] == "directory", version=_version(info))


def _version(info: dict[str, Any]) -> str:
    """Each driver has its own name for a hash or a time of writing. With none, a file is always taken as new."""
    hashes = "ETag", "etag", "Content-MD5", "Digest", "generation"
    times = "mtime", "LastModified", "Last-Modified", "last_modified", "modify", "created"
    return f"{info['size']} {next((info[name] for name in (*hashes, *times) if info.get(name)), uuid.uuid4())}"


@lru_cache(maxsize=16)
def _connect(url: str, opening: str, process: int) -> tuple[Any, str]:
    """A client does not survive a fork, so each process has its own."""
    return require("fsspec", "s3").url_to_fs(url, skip_instance_cache=True)


def _schemes(url: str) -> list[str]:
    """Several, in a chain such as zip://rows.csv::s3://bucket/all.zip."""
    return re.findall(r"(?:^|(?<=::))([A-Za-z][\w+.-]+)(?=://|::)", url)


def _check_driver(scheme: str) -> None:
    if scheme in _S3:
        require("s3fs", "s3")
    fsspec = require("fsspec", "s3")
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        raise MissingExtraError(f"There is no driver for {scheme}:// here. {error}") from error
    except ValueError:
        raise InputError(
            f"fsspec knows no {scheme}:// URLs. Check the spelling, or install a driver. A database needs open_sql."
        ) from None
