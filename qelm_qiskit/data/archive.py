"""Files that are written atomically, and the versioned `.npz` layout that all objects share."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from qelm_qiskit.support.checks import Array, check_size, read_only

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 1


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a binary file that replaces `path` only once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        if os.name == "posix":  # The new name survives a power cut only once its folder is synced.
            folder = os.open(path.parent, os.O_RDONLY)
            with suppress(OSError):  # Some network file systems cannot.
                os.fsync(folder)
            os.close(folder)
    finally:
        partial.unlink(missing_ok=True)


def write_archive(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Array | None]
) -> None:
    """Save a JSON header and the arrays that are not None."""
    text = json.dumps({"kind": kind, "version": FORMAT_VERSION, **header})
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    with atomic_write(path) as file:
        np.savez(file, header=np.array(text), **present)


@contextmanager
def read_archive(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Load a header and arrays. An entry that the caller finds missing is reported as damage."""
    needed = f"path must be a {kind} file saved by qelm_qiskit, but {os.fspath(path)!r}"
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_size("Its content", size, "")
        with np.load(path, allow_pickle=False) as content:
            arrays = {name: read_only(np.asarray(content[name])) for name in content.files}
        header = json.loads(str(arrays.pop("header")))
        found, version = header.pop("kind"), int(header.pop("version"))
    except (KeyError, AttributeError, TypeError):
        raise ValueError(f"{needed} holds other arrays.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ValueError(f"{needed} is damaged or of another format: {error}") from None
    if found != kind:
        raise ValueError(f"{needed} holds a {found}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{os.fspath(path)!r} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade qelm_qiskit."
        )
    try:
        yield header, arrays
    except (KeyError, TypeError) as error:
        raise ValueError(f"{needed} is damaged: {error!r}") from None
