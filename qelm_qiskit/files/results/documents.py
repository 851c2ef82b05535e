"""A JSON file or a job's zip as a dataset, whichever of the known layouts it has."""

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from qelm_qiskit.data.counts import counts_matrix
from qelm_qiskit.data.dataset import Dataset, table_dataset
from qelm_qiskit.data.frames.frequencies import as_counts
from qelm_qiskit.data.frames.options import FrameOptions
from qelm_qiskit.data.frames.outcomes import numbered, spell, with_unseen
from qelm_qiskit.data.provenance import SHUFFLED_MARK
from qelm_qiskit.files.results.dictionaries import read_dictionaries
from qelm_qiskit.files.results.legacy import read_experiments, read_quasi_distributions
from qelm_qiskit.files.results.listing import Listing, UnknownLayoutError
from qelm_qiskit.files.results.sampler import encoded_bits, executor_bits, read_samples
from qelm_qiskit.files.tables.cells import decode
from qelm_qiskit.support.checks import check_shots, check_size, describe

_LAYOUTS = (
    'a list of count dictionaries such as [{"00": 60, "11": 40}]; such dictionaries by id, or '
    'under "counts" in a list of records; a Sampler\'s result (V2 or V1), from RuntimeEncoder, the '
    "REST interface or a job's zip; or the to_dict() of a result of backend.run"
)


def read_result(
    path: Path, options: FrameOptions, registers: Sequence[str] | None, encoding: str | None
) -> Dataset:
    """Return the dataset in a JSON file or a job's zip. Outcomes not listed did not occur."""
    if isinstance(options.shots, str):
        raise ValueError(f"shots must be a number or 'exact' for JSON, got {options.shots!r}.")
    source = repr(str(path))
    raw = _unzipped(path) if path.suffix.lower() == ".zip" else path.read_bytes()
    text = decode(raw, source, encoding)
    try:
        content = json.loads(text, object_pairs_hook=_unique_keys)
        if SHUFFLED_MARK in text:
            raise ValueError("its rows were shuffled by submit. Use collect on that run's folder.")
        listing = _listing(content, registers, options.id_column)
        shots: Any = options.shots
        if shots is None and listing.shots is not None:
            shots = np.array([*map(check_shots, listing.shots)])
        values, outcomes = listing.values, options.outcomes or listing.outcomes
        if outcomes is not None:
            values = with_unseen(values, listing.seen, outcomes, complete=False)[0]
    except UnknownLayoutError:
        keys = f"the keys {describe(list(content))}" if isinstance(content, dict) else None
        raise ValueError(
            f"{source} must hold {_LAYOUTS}. Got {keys or describe(content)}."
        ) from None
    except (ValueError, TypeError, RecursionError) as error:
        kind = "is not valid JSON" if isinstance(error, json.JSONDecodeError) else "cannot be read"
        raise ValueError(f"{source} {kind}: {error}") from None
    except (KeyError, AttributeError, IndexError, EOFError, zlib.error) as error:
        raise ValueError(f"{source} is damaged, or holds no measured bits ({error!r}).") from None
    names = outcomes or numbered(values.shape[1])

    def place(row: int, column: int | None) -> str:
        bits = (len(names) - 1).bit_length()
        outcome = "" if column is None else f", outcome {spell([names[column]], bits)[1:-1]}"
        return f"Row {row} (from 0){outcome} of {source}"

    return table_dataset(as_counts(values, shots, options.percent, place), names, **listing.details)


def _listing(content: Any, registers: Sequence[str] | None, id_column: str | None) -> Listing:
    """Recognise the layout of a result, or of a list of results from several jobs."""
    jobs = content if isinstance(content, list) else [content]
    match jobs:
        case [{"__type__": "SamplerResult"}, *_]:
            return read_quasi_distributions([job["__value__"] for job in jobs], encoded=True)
        case [{"quasi_dists": _}, *_]:
            return read_quasi_distributions(jobs, encoded=False)
        case [{"__type__": "Result"}, *_]:
            return _listing([job["__value__"] for job in jobs], registers, id_column)
        case [{"results": [{"data": dict(data)}, *_]}, *_]:
            items = [item for job in jobs for item in job["results"]]
            if any(isinstance(part, dict) and "samples" in part for part in data.values()):
                return read_samples([item["data"] for item in items], registers)
            if "shots" in items[0] or "counts" in data:
                return read_experiments(items, registers)
            raise UnknownLayoutError
        case [{"schema_version": str(), "data": list()}, *_]:
            pubs = [bits for job in jobs for bits in executor_bits(job, registers)]
        case [{"__type__": _}, *_] | [[{"__type__": _}, *_], *_]:
            pubs = encoded_bits(jobs, registers)
        case _:
            return read_dictionaries(content, id_column)
    return Listing(counts_matrix(pubs))


def _unzipped(path: Path) -> bytes:
    """Return the result in a job's download, which also holds a description of the job."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if "__MACOSX" not in name]
            results = [name for name in names if PurePosixPath(name).stem.endswith("result")]
            results = results or [name for name in names if name.endswith(".json")]
            if len(results) != 1:
                raise ValueError(
                    f"{str(path)!r} must hold the result of one job, as ID-result.json, got "
                    f"{describe(results or names)}. Unzip it, and read one file at a time."
                )
            check_size(f"The result in {str(path)!r}", archive.getinfo(results[0]).file_size, "")
            return archive.read(results[0])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{str(path)!r} is damaged, or no zip file: {error}") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} is a duplicate in {describe(pairs)}.")
    return content
