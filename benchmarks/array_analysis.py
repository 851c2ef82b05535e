"""The time to analyse 50 qubits' shots, beside other libraries and a bare matrix product.

Usage: python benchmarks/array_analysis.py [--no-peers]
"""

import sys
import tracemalloc
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from arrays import rotations
from timing import best_time, print_table

import qelm_qiskit as qelm

SIZE, SHOTS = 50, 100_000


def analysis(data: Any, targets: list[Any]) -> Callable[[], Any]:
    """Return the work of training, and of predicting with error bars."""
    return lambda: qelm.train(data, targets).predict(data, return_std=True)


def peers(bases: Any, bits: Any, terms: list[Any]) -> dict[str, Callable[[], Any]]:
    """Return the same Paulis from shadows, with neither calibration nor error bars."""
    import pennylane as qml
    import tencirpauli as tcp

    labels = [
        "".join(dict(zip(qubits, letters[::-1], strict=True)).get(q, "I") for q in range(SIZE))
        for letters, qubits in terms
    ]
    words = [tcp.PauliWord.from_string(label) for label in labels]
    operators = [qml.pauli.string_to_pauli_word(label) for label in labels]
    return {
        "TenCirPauli": lambda: tcp.Snapshots.from_pauli_measurements(bases + 1, bits).estimate_many(
            words
        ),
        # In batches, since all at once takes several gigabytes.
        "PennyLane": lambda: [
            qml.ClassicalShadow(bits, bases).expval(operators[first : first + 10])
            for first in range(0, len(operators), 10)
        ],
    }


def main() -> None:
    """Print each time, its ratio to the bare product, and our peak memory."""
    rng, inputs = np.random.default_rng(1), qelm.Preparation(rotations(SIZE), range(SIZE))
    pairs = rng.permutation([*combinations(range(SIZE), 2)])[:1000].tolist()
    terms = [("".join(rng.choice([*"XYZ"], 2)), pair) for pair in pairs]
    paulis = [qelm.subsystem(*term) for term in terms]
    purities = [
        qelm.subsystem(qelm.purity, range(*ends)) for ends in combinations(range(SIZE + 1), 2)
    ]
    bases, bits = rng.integers(3, size=(SHOTS, SIZE)), rng.integers(2, size=(SHOTS, SIZE))

    def bare() -> Any:
        spins = np.zeros((SHOTS, SIZE, 3), dtype=np.float32)
        np.put_along_axis(spins, bases[..., None], 3 - 6 * bits[..., None], axis=2)
        return spins.reshape(SHOTS, -1).T @ spins.reshape(SHOTS, -1)

    def rows() -> Any:
        unit = best_time(bare)[0]
        yield ["One matrix product, with its matrix built", SHOTS, unit, 1.0, ""]
        for name, targets, shots, arguments in [
            ("1000 Paulis", paulis, SHOTS, {}),
            ("1000 Paulis", paulis, 10 * SHOTS, {}),
            ("1000 Paulis, a setting for each shot", paulis, SHOTS, {"settings": SHOTS}),
            ("1275 purities", purities, SHOTS, {"injections": 2}),
            ("1275 purities", purities, 10 * SHOTS, {"injections": 2}),
        ]:
            data = qelm.run(qelm.reservoir_array(SIZE, **arguments), inputs, shots=shots, seed=1)
            seconds = best_time(work := analysis(data, targets))[0]
            tracemalloc.start()
            work()
            yield [name, shots, seconds, seconds / unit, tracemalloc.get_traced_memory()[1] / 2**20]
            tracemalloc.stop()
        for name, work in {} if "--no-peers" in sys.argv else peers(bases, bits, terms).items():
            seconds = best_time(work)[0]
            yield [f"1000 Paulis, {name}", SHOTS, seconds, seconds / unit, ""]

    print_table(["Analysis", "Shots", "Seconds", "/ product", "Peak MiB"], rows())


if __name__ == "__main__":
    main()
