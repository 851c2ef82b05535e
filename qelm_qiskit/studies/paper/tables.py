"""The sweep behind each figure."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from qelm_qiskit.circuits.families import TOPOLOGIES, haar_reservoir, hamiltonian_reservoir
from qelm_qiskit.quantum.states import random_states
from qelm_qiskit.quantum.targets import pauli_labels, power_trace, purity
from qelm_qiskit.studies.sweeps import sweep
from qelm_qiskit.support.checks import Array, check_choice

SIZES = ("quick", "full")
TRACE_EXP, ROOT_IMPURITY = "Tr exp(rho)", "sqrt(1 - Tr rho^2)"
POWERS = {f"Tr(O rho^{power})": power for power in range(1, 8)}


def figure2(size: str = "quick", **options: Any) -> pd.DataFrame:
    """Return the condition number and MSE against outcomes and shots, truncated and not.

    The set-up is our own: a qubit's three Paulis, from one injection into a Haar-random reservoir
    whose nodes are measured.

    Args:
        size: `"quick"` or `"full"`.
        **options: Arguments of `sweep`, such as `n_jobs`, `checkpoint` or `seeds`.
    """
    full = _is_full(size)
    settings = {
        "shots": [10**power for power in range(2, 9 if full else 8)],
        "train_size": 300 if full else 80,
        "test_size": 500 if full else 100,
        "method": ["pinv", "truncated"],
        "seeds": 30 if full else 5,
    }
    reservoirs = {
        f"Haar, {nodes} nodes": partial(haar_reservoir, nodes, measure="nodes")
        for nodes in range(1, 9 if full else 7)
    }
    return sweep(reservoirs, {"Paulis": pauli_labels(1)}, **{**settings, **options})


def figure3(size: str = "quick", **options: Any) -> pd.DataFrame:
    """Return the errors of Haar-random reservoirs and the three spin networks, against outcomes.

    The set-up is our own: a qubit's three Paulis, from one injection and the nodes' outcomes, with
    the truncated pseudoinverse. The column `family` names the reservoir's kind. The arguments are
    those of `figure2`.
    """
    full = _is_full(size)
    settings = {
        "shots": 10**6,
        "train_size": 300 if full else 100,
        "test_size": 500 if full else 100,
        "method": "truncated",
        "seeds": 50 if full else 8,
    }
    families: dict[str, Any] = {
        "Haar": haar_reservoir,
        **{name: partial(hamiltonian_reservoir, topology=name) for name in TOPOLOGIES},
    }
    reservoirs = {
        f"{family}, {nodes} nodes": partial(build, nodes, measure="nodes")
        for family, build in families.items()
        for nodes in range(1, 9 if full else 6)
    }
    table = sweep(reservoirs, {"Paulis": pauli_labels(1)}, **{**settings, **options})
    table.insert(0, "family", table["reservoir"].str.split(",").str[0])
    return table


def figure5(size: str = "quick", **options: Any) -> pd.DataFrame:
    """Return the errors of nonlinear targets against injections, from exact probabilities.

    At full size, 8 nodes take 1 to 11 injections, as in the paper. The quick size has 6 nodes and
    1 to 7 injections. The column `panel` is `"a"` for `Tr(O rho^k)`, whose `k` is in `power`, and
    `"b"` for `Tr exp(rho)` and `sqrt(1 - Tr rho^2)`. The arguments are those of `figure2`.
    """
    full = _is_full(size)
    settings = {
        "injections": range(1, 12 if full else 8),
        "shots": None,
        "train_size": 1000 if full else 300,
        "test_size": 500 if full else 200,
        "method": "pinv",
        "seeds": 3,
    }
    # A random observable of trace 1. Without a trace, an even power would lose one degree.
    operator = random_states(1, seed=0)[0]
    powers = {name: power_trace(operator, k) for name, k in POWERS.items() if full or k <= 5}
    targets = {**powers, TRACE_EXP: _trace_exp, ROOT_IMPURITY: _root_impurity}
    nodes = 8 if full else 6
    reservoirs = {f"Haar, {nodes} nodes": partial(haar_reservoir, nodes, measure="nodes")}
    table = sweep(reservoirs, targets, **{**settings, **options})
    table.insert(0, "power", table["target"].map(POWERS).astype("Int64"))
    table.insert(0, "panel", np.where(table["power"].isna(), "b", "a"))
    return table


def _is_full(size: str) -> bool:
    return check_choice("size", size, SIZES) == "full"


def _trace_exp(states: Array) -> Array:
    return np.exp(np.linalg.eigvalsh(states)).sum(axis=1)


def _root_impurity(states: Array) -> Array:
    return np.sqrt((1 - purity(states)).clip(0))
