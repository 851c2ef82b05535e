"""The results of `backend.run` and of Sampler V1, which hold dictionaries and not single shots."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from qelm_qiskit.data.counts import counts_matrix
from qelm_qiskit.files.results.listing import Listing, choose_registers, list_dictionaries


def read_quasi_distributions(results: Sequence[Mapping[str, Any]], encoded: bool) -> Listing:
    """Return the frequencies of Sampler V1. `RuntimeEncoder` writes their outcomes in decimal."""
    rows = [row for result in results for row in result["quasi_dists"]]
    records = [record for result in results for record in result.get("metadata") or ()]
    if any("readout_mitigation_overhead" in record for record in records):
        raise ValueError(
            "it holds mitigated quasi-probabilities, from which the counts cannot be recovered. "
            "Use a result of resilience_level=0: training undoes readout error anyway."
        )
    # The bit strings of one circuit would all have one length.
    decimal = encoded or any(len({*map(len, row)}) > 1 for row in rows)
    listing = list_dictionaries(rows, decimal)
    shots = [record.get("shots") for record in records]
    if len(shots) != len(rows) or None in shots:
        return listing
    return replace(listing, shots=shots)


def read_experiments(
    experiments: Sequence[Mapping[str, Any]], registers: Sequence[str] | None
) -> Listing:
    """Return the counts of `backend.run`: of all classical bits, unless registers are named."""
    rows = []
    for index, experiment in enumerate(experiments):
        data, header = experiment["data"], experiment.get("header") or {}
        if experiment.get("success") is False or experiment.get("meas_level", 2) != 2:
            raise ValueError(f"its experiment {index} (from 0) failed, or has no classified bits.")
        counts = data.get("counts") or Counter(data["memory"])
        if "memory_slots" not in header and registers is None:
            rows.append(counts)
            continue
        width, parts = header["memory_slots"], _register_slices(header, registers)
        row: Counter[str] = Counter()
        for key, count in counts.items():
            value = int(key, 16) if key.startswith("0x") else int(key.replace(" ", ""), 2)
            if value >> width:
                raise ValueError(f"it has the outcome {key!r}, beyond its {width} bits.")
            lowest_first = f"{value:0{width}b}"[::-1]
            row["".join(lowest_first[part] for part in parts)[::-1]] += count
        rows.append(row)
    return Listing(counts_matrix(rows), not any(key.startswith("0x") for key in set().union(*rows)))


def _register_slices(header: Mapping[str, Any], registers: Sequence[str] | None) -> list[slice]:
    if registers is None:
        return [slice(None)]
    slices, start = {}, 0
    for name, size in header["creg_sizes"]:
        slices[name], start = slice(start, start + size), start + size
    return [slices[name] for name in choose_registers(list(slices), registers)]
