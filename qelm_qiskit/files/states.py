"""Input states from a file."""

import zipfile
from pathlib import Path

import numpy as np

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.quantum.states import as_states
from qelm_qiskit.support.checks import Array

_LABEL_CHARACTERS = set("01+-rl")


def read_states(path: PathLike) -> Array:
    """Read density matrices `(n, d, d)` from a file.

    It may be an `.npy` array of kets or density matrices, an `.npz` file with such an array named
    `states`, as a saved dataset has, or text with one state per line: a label such as `0+`, or
    amplitudes such as `0.6, 0.8j`.
    """
    path = Path(path)
    name = f"the states in {str(path)!r}"
    if path.suffix.lower() in (".npy", ".npz"):
        return as_states(_load_array(path), name=name)
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    states = [
        _parse_state(text, f"Line {number} of {str(path)!r}")
        for number, line in enumerate(lines, 1)
        if (text := line.partition("#")[0].strip())
    ]
    return as_states(states, name=name)


def _load_array(path: Path) -> Array:
    needed = f"{str(path)!r} must be a NumPy array of states, or hold one named 'states'"
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        with content:
            return content["states"]
    except KeyError:
        raise ValueError(f"{needed}, got a file without it.") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise ValueError(f"{needed}, got a file that is damaged or of another format.") from None


def _parse_state(text: str, place: str) -> str | Array:
    if _LABEL_CHARACTERS.issuperset(text.lower()):
        return text.lower()
    parts = text.replace(" ", "").split(",") if "," in text else text.split()
    try:
        return np.array([complex(part.replace("i", "j")) for part in parts])
    except ValueError:
        raise ValueError(
            f"{place} must be a label such as 0+ or amplitudes such as 0.6, 0.8j, "
            f"got {text[:40]!r}."
        ) from None
