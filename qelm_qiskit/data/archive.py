"""Files that are written atomically, and the versioned `.npz` layout that all objects share."""

import glob
import json
import os
import shutil
import sys
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from qelm_qiskit.support.checks import Array, check_size, read_only

if sys.platform != "win32":
    import fcntl

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 2


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a binary file that replaces `path` only once it is whole and on disk.

    A symbolic link is followed, and a file that exists keeps its mode.
    """
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as file:  # A pipe or a device must not be replaced.
                yield file
            return
        target = Path(os.path.realpath(path))
        if target.is_symlink():
            target.stat()  # Only a loop of links is left unresolved, and this reports it.
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
        with _temporary_file(target) as (partial, file):
            with suppress(OSError):  # The file is new, or its file system has no modes.
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # It cannot rename an open file.
                file.close()
            partial.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def _temporary_file(target: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    """Hold a new file beside `target`, after removing those that killed writers left there."""
    stem = f".{target.name[:40]}."  # Cut, since the length of a name is limited.
    for other in target.parent.glob(f"{glob.escape(stem)}{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError), other.open("r+b") as file:
            _lock(file, wait=False)  # A lock ends with its process, so only a live writer has one.
            other.unlink()
    while True:
        partial = target.with_name(f"{stem}{uuid.uuid4().hex}.partial")
        try:
            with partial.open("xb") as file:
                with suppress(OSError):  # Where nothing can be locked, nothing is cleared either.
                    _lock(file, wait=True)
                if partial.exists():  # Another writer may have cleared it before it was locked.
                    yield partial, file
                    return
        finally:
            partial.unlink(missing_ok=True)


def _lock(file: IO[bytes], wait: bool) -> None:
    if sys.platform == "win32":
        raise OSError("Windows has no lock that lasts through a rename.")
    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def _sync_folder(path: Path) -> None:
    """Make a new name survive a power cut. Windows and some network file systems cannot."""
    with suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_archive(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Array | None]
) -> None:
    """Save a JSON header and the arrays that are not None. The header lists those arrays."""
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    text = json.dumps({**header, "kind": kind, "version": FORMAT_VERSION, "arrays": list(present)})
    with atomic_write(path) as file:
        np.savez(file, header=np.array(text), **present)


@contextmanager
def read_archive(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Load a header and arrays. An entry that the caller finds missing is reported as damage.

    `header["version"]` is the format version in which the file was written.
    """
    needed = f"path must be a {kind} file saved by qelm_qiskit, but {os.fspath(path)!r}"
    found, header, arrays, missing = _read(path, needed)
    version = header["version"]
    if found != kind:
        raise ValueError(f"{needed} holds a {found}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{os.fspath(path)!r} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade qelm_qiskit."
        )
    if missing:
        raise ValueError(f"{needed} is damaged: it lacks the arrays {missing}.")
    try:
        yield header, arrays
    except (KeyError, TypeError) as error:
        raise ValueError(f"{needed} is damaged: {error!r}") from None


def archive_kind(path: PathLike) -> str:
    """Return the kind of object that a file holds."""
    return _read(path, f"path must be a file saved by qelm_qiskit, but {os.fspath(path)!r}")[0]


def _read(path: PathLike, needed: str) -> tuple[str, dict[str, Any], dict[str, Array], list[str]]:
    """Return a file's kind, header and arrays, and the names of the arrays that it has lost."""
    with Path(path).open("rb") as file:
        try:
            arrays = _read_arrays(file)
        except Exception as error:  # zipfile and NumPy raise a dozen types for damaged bytes.
            raise ValueError(f"{needed} is damaged or of another format: {error}") from None
    try:
        header = json.loads(str(arrays.pop("header")))
        found, header["version"] = header.pop("kind"), int(header["version"])
        # Version 1 has no list.
        missing = [name for name in header.pop("arrays", ()) if name not in arrays]
    except (KeyError, AttributeError, TypeError, ValueError):
        raise ValueError(f"{needed} holds other arrays.") from None
    return found, header, arrays, missing


def _read_arrays(file: IO[bytes]) -> dict[str, Array]:
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        check_size("Its content", sum(member.file_size for member in members), "")
        for member in members:
            with archive.open(member) as content:
                array = np.lib.format.read_array(content, allow_pickle=False)
                if content.read(1):  # The checksum is compared only at the end of an entry.
                    raise ValueError(f"{member.filename} is longer than its shape says.")
            arrays[member.filename.removesuffix(".npy")] = read_only(array)
        # The last record of a zip counts its entries, and zipfile does not compare that count.
        file.seek(-12 - len(archive.comment), os.SEEK_END)
        stated = int.from_bytes(file.read(2), "little")
    if stated != min(len(members), 0xFFFF):
        raise ValueError(f"its zip directory lists {len(members)} of {stated} arrays.")
    return arrays
