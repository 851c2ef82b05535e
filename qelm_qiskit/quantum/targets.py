"""Targets: the properties of a state that a readout learns."""

import numbers
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
from numpy.polynomial import chebyshev

from qelm_qiskit.quantum.states import (
    MAX_STATE_QUBITS,
    StatesLike,
    all_pure,
    as_states,
    count_qubits,
    dagger,
    random_states,
    reduce_states,
    state_factors,
)
from qelm_qiskit.support.checks import (
    Array,
    check_integer,
    check_real_array,
    describe,
    is_qiskit,
    read_only,
)

if TYPE_CHECKING:
    from qiskit.quantum_info.operators.base_operator import BaseOperator

TargetLike: TypeAlias = Union[Callable[[Array], Any], "BaseOperator", str, Sequence[Any], Array]

# A part of a target below this share of its spread would take about 1e10 shots to notice.
NEGLIGIBLE = 1e-5

PAULI_LABEL = re.compile("[+-]?[IXYZ]+")
_MAX_DEGREE = 24
_MAX_PROBED_QUBITS = 6
_NODES = chebyshev.chebpts1(_MAX_DEGREE + 8)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))


@dataclass(frozen=True, eq=False)
class PowerTrace:
    """The target `Tr(O rho^power)`. Call it on a batch of states for its values.

    A stack of operators gives one column for each.
    """

    name: str
    operator: Array = field(repr=False)
    power: int = 1

    def __call__(self, states: StatesLike) -> Array:
        """Return the value on each state, with shape `(n,)`."""
        return self._on_checked(as_states(states))

    def check_fits(self, num_qubits: int) -> None:
        """Refuse states of another size."""
        if self.operator.shape[-2:] != (2**num_qubits,) * 2:
            raise ValueError(
                f"target {self.name!r} acts on {count_qubits(self.operator)} qubit(s), "
                f"but the states have {num_qubits}."
            )

    def _on_checked(self, states: Array) -> Array:
        self.check_fits(count_qubits(states))
        powers = np.linalg.matrix_power(states, self.power).reshape(len(states), -1)
        return (powers @ self.operator.T.reshape(-1, *self.operator.shape[:-2])).real


@dataclass(frozen=True, eq=False)
class Subsystem:
    """A target on some qubits of a state. Call it on a batch of states for its values."""

    target: Any
    qubits: tuple[int, ...]
    suffix: str = field(default="", repr=False)  # Follows the inner target's name.

    def __call__(self, states: StatesLike) -> Array:
        """Return the value on each state."""
        return target_values(self, states)

    def check_fits(self, num_qubits: int) -> None:
        """Refuse states that lack one of the qubits."""
        if max(self.qubits) >= num_qubits:
            raise ValueError(
                f"The qubits of a subsystem must be among the state's {num_qubits}, "
                f"got {list(self.qubits)}."
            )


@dataclass(frozen=True, eq=False)
class NamedLabels:
    """A column of plain labels that keeps its name inside a list of targets."""

    name: str
    values: Array


def purity(states: StatesLike) -> Array:
    """Return `Tr(rho^2)` of each state. Learning it takes two injections and mixed states."""
    batch = as_states(states)
    return np.einsum("nij,nji->n", batch, batch).real


def renyi_entropy(states: StatesLike) -> Array:
    """Return the second Renyi entropy of each state, `-log2(purity)`, in bits."""
    return 0.0 - np.log2(purity(states))


def subsystem(target: TargetLike, qubits: Any) -> Subsystem:
    """Return the target on those qubits of the input state. Its qubit 0 is `qubits[0]`."""
    listed = list(qubits) if np.iterable(qubits) else [qubits]
    indices = tuple(check_integer("Each of qubits", qubit, minimum=0) for qubit in listed)
    if not indices or len(set(indices)) < len(indices):
        raise ValueError(f"qubits must list different qubits, got {describe(listed)}.")
    if is_labels(target):
        raise TypeError(f"target must be a property of states, got the labels {describe(target)}.")
    run = len(indices) > 3 and indices == tuple(range(indices[0], indices[-1] + 1))
    spelled = f"{indices[0]}-{indices[-1]}" if run else ",".join(map(str, indices))
    return Subsystem(target, indices, f"[{spelled}]")


def observable(operator: Any) -> PowerTrace:
    """Return the target `Tr(O rho)` for a Pauli label, a Qiskit operator or a Hermitian matrix."""
    return power_trace(operator, 1)


def power_trace(operator: Any, power: int) -> PowerTrace:
    """Return the target `Tr(O rho^power)`. Learning it takes up to `power` injections."""
    power = check_integer("power", power)
    label = str(operator) if isinstance(operator, str) or is_qiskit(operator, "Pauli") else "O"
    name = label if power == 1 else f"Tr({label} rho^{power})"
    return PowerTrace(name, _hermitian_matrix(operator), power)


def fidelity(state: Any) -> PowerTrace:
    """Return the target `<psi|rho|psi>` for a pure state: a ket, a `Statevector` or a label."""
    return PowerTrace("fidelity", _projector(state))


def witness(state: Any = None) -> PowerTrace:
    """Return the entanglement witness `c I - |psi><psi|` as a target.

    `c` is the highest fidelity with `psi` of a state that is separable across any one cut, so a
    negative value proves entanglement (genuinely multipartite, for three or more qubits).

    Args:
        state: An entangled pure state. The default is the Bell state `(|00> + |11>)/sqrt(2)`.
    """
    projector = _projector(np.array([1, 0, 0, 1]) / np.sqrt(2) if state is None else state)
    num_qubits = count_qubits(projector)
    check_integer("The number of qubits of a witness", num_qubits, minimum=2)
    ket = state_factors(projector[None]).reshape((2,) * num_qubits)
    overlaps = [
        np.linalg.norm(np.moveaxis(ket, side, range(size)).reshape(2**size, -1), 2) ** 2
        for size in range(1, num_qubits // 2 + 1)
        for side in combinations(range(num_qubits), size)
    ]
    bound = max(overlaps, default=1.0)
    if bound > 1 - 1e-9:
        raise ValueError("state must be entangled across every cut, got a product state.")
    return PowerTrace("witness", bound * np.eye(len(projector)) - projector)


def pauli_labels(num_qubits: int) -> list[str]:
    """Return every Pauli label but the identity: the targets of state tomography."""
    labels = [""]
    for _ in range(check_integer("num_qubits", num_qubits, maximum=8)):
        labels = [label + letter for label in labels for letter in "IXYZ"]
    return labels[1:]


def is_labels(target: Any) -> bool:
    """Return whether a target is plain numbers, and not a property of states."""
    if isinstance(target, list | tuple):
        return bool(target) and all(
            isinstance(part, numbers.Number) or is_labels(part) for part in (target[0], target[-1])
        )
    return hasattr(target, "__array__") and not is_qiskit(target, "BaseOperator")


def target_values(target: TargetLike, states: StatesLike) -> Array:
    """Return the true values of any target, for comparison with predictions.

    Returns:
        Shape `(n,)` for one target, and `(n, targets)` for a list.
    """
    batch = as_states(states)
    return evaluate_target(target, batch, len(batch))[0]


def evaluate_target(target: Any, states: Array | None, rows: int) -> tuple[Array, tuple[str, ...]]:
    """Return a target's values on checked states, and a name for each column."""
    if isinstance(target, NamedLabels):
        return _checked_values(f"target {target.name!r}", target.values, rows), (target.name,)
    if is_labels(target):
        values = _checked_values("target", target, rows)
        given = getattr(target, "columns", [getattr(target, "name", None)])
        names = [str(name) for name in given if name is not None]
        return values, tuple(names or _column_names("target", values))
    if isinstance(target, list | tuple) or is_qiskit(target, "PauliList"):
        if not len(target):
            raise ValueError("target must list at least one target, got an empty list.")
        parts = [evaluate_target(part, states, rows) for part in target]
        names = [name for _, part_names in parts for name in part_names]
        return np.column_stack([values for values, _ in parts]), unique_names(names)
    function = target if is_function(target) else observable(target)
    if states is None:
        raise ValueError(
            "target is a property of states, but the states of these rows are unknown. "
            "Give the dataset its states, or pass an array of labels as the target."
        )
    if isinstance(function, PowerTrace):
        return function._on_checked(states), (function.name,)
    if isinstance(function, Subsystem):
        function.check_fits(count_qubits(states))
        reduced = reduce_states(states, function.qubits)
        values, inner = evaluate_target(function.target, reduced, rows)
        return values, tuple(name + function.suffix for name in inner)
    name = getattr(function, "__name__", getattr(function, "name", "target"))
    name = str(name).replace("<lambda>", "target")
    result = np.real_if_close(_call(function, states), tol=1e-9)
    values = _checked_values(f"The result of target {name!r}", result, rows)
    return values, _column_names(name, values)


def unique_names(names: Sequence[str]) -> tuple[str, ...]:
    """Add its position to each name that repeats."""
    uses = Counter(names)
    return tuple(f"{name}_{i}" if uses[name] > 1 else name for i, name in enumerate(names))


def _call(function: Callable[[Any], Any], states: Array) -> Any:
    """Call a function of a batch, or else of one `DensityMatrix`, as Qiskit's own are."""
    from qiskit.exceptions import QiskitError
    from qiskit.quantum_info import DensityMatrix

    def one_by_one() -> Array:
        return np.array([function(DensityMatrix(state)) for state in states])

    try:
        result = function(states.copy())
    except (QiskitError, AttributeError):
        return one_by_one()
    if np.ndim(result) == 0:
        with suppress(Exception):  # Otherwise the caller names what is wrong with the result.
            return one_by_one()
    return result


def target_degrees(target: TargetLike, num_qubits: int) -> Array:
    """Return each target's degree as a polynomial in the state, or inf if it is none.

    The degree is the fewest injections that can give the target exactly. It is read off along
    lines through the state space, so it holds for a user's function too.
    """
    states = _states_on_lines(num_qubits)
    values = evaluate_target(target, states, len(states))[0].reshape(len(_NODES), -1)
    terms = np.abs(_TO_SERIES @ values).reshape(len(_NODES), 4, -1).max(axis=1)
    scale = terms.max(axis=0)
    degrees = (np.arange(len(_NODES))[:, None] * (terms > 1e-13 * scale)).max(axis=0)
    # A polynomial's series ends abruptly; that of a smooth function fades into rounding error.
    abrupt = terms[degrees, np.arange(len(degrees))] >= 1e-9 * scale
    return np.where(abrupt & (degrees <= _MAX_DEGREE), degrees, np.inf)


@lru_cache(maxsize=2)
def _states_on_lines(num_qubits: int) -> Array:
    """Return the states at Chebyshev's nodes on four lines through the state space."""
    ends = random_states(8, num_qubits=num_qubits, kind="pure", seed=0)
    # A little of a mixed state keeps the lines off the boundary, where logarithms fail.
    ends = 0.95 * ends + 0.05 * random_states(8, num_qubits=num_qubits, seed=1)
    share = (1 + _NODES[:, None, None, None]) / 2
    return read_only((share * ends[:4] + (1 - share) * ends[4:]).reshape(-1, *ends.shape[1:]))


def known_degrees(target: Any, num_qubits: int) -> Array | None:
    """Return `target_degrees`, or None for labels and for functions that cannot be probed."""
    if isinstance(target, Subsystem):
        return known_degrees(target.target, len(target.qubits))
    if isinstance(target, PowerTrace) and target.power == 1:
        matrix = target.operator
        return np.array([float((matrix != matrix[0, 0] * np.eye(len(matrix))).any())])
    parts = target if isinstance(target, list | tuple) else [target]
    if is_labels(target) or any(isinstance(part, NamedLabels) or is_labels(part) for part in parts):
        return None
    # A user's function need not be defined beyond the states that it was written for.
    with suppress(Exception), np.errstate(all="ignore"):
        return target_degrees(target, num_qubits) if num_qubits <= _MAX_PROBED_QUBITS else None
    return None


def is_function(target: Any) -> bool:
    """Return whether a target is a function of states, and not an operator."""
    # Qiskit's operators are callable too.
    return callable(target) and not is_qiskit(target, "BaseOperator")


def check_target_size(num_qubits: int) -> None:
    """Refuse an operator whose matrix would be too large."""
    check_integer("The target's number of qubits", num_qubits, 1, MAX_STATE_QUBITS)


def _column_names(name: str, values: Array) -> tuple[str, ...]:
    return (name,) if values.ndim == 1 else tuple(f"{name}_{i}" for i in range(values.shape[1]))


def _checked_values(name: str, values: Any, rows: int) -> Array:
    if np.iscomplexobj(values):
        raise ValueError(
            f"{name} must be real, got complex numbers. An array always means labels: "
            "for a matrix, pass observable(matrix)."
        )
    array = check_real_array(name, values).astype(float)
    if array.ndim not in (1, 2) or len(array) != rows or not array.size:
        raise ValueError(
            f"{name} must have one row per state, so shape ({rows},) or ({rows}, targets), "
            f"got {array.shape}. An array always means labels: for a matrix, pass "
            "observable(matrix)."
        )
    return array


def _hermitian_matrix(operator: Any) -> Array:
    from qiskit.exceptions import QiskitError
    from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
    from qiskit.quantum_info.operators.base_operator import BaseOperator

    needed = (
        "target must be a function of states, a Pauli label such as 'XZ', a Qiskit operator, "
        f"a list of those or an array of labels, got {describe(operator)}."
    )
    if isinstance(operator, str):
        if not PAULI_LABEL.fullmatch(operator):
            raise ValueError(needed)
        check_target_size(len(operator.lstrip("+-")))
        return Pauli(operator).to_matrix()
    if isinstance(operator, SparseObservable):
        operator = SparsePauliOp.from_sparse_observable(operator)
    if isinstance(operator, BaseOperator) and operator.num_qubits:
        check_target_size(operator.num_qubits)
    empty = isinstance(operator, np.ndarray | list) and not len(operator)
    if empty or not isinstance(operator, BaseOperator | np.ndarray | list):
        raise TypeError(needed)
    try:
        matrix = np.array(Operator(operator).data)
    except (QiskitError, ValueError):
        raise TypeError(needed) from None
    if matrix.shape[0] != matrix.shape[1] or not np.allclose(
        matrix, dagger(matrix), rtol=0, atol=1e-9 * np.abs(matrix).max()
    ):
        raise ValueError("An observable must be Hermitian, got an operator that is not.")
    return matrix


def _projector(state: Any) -> Array:
    batch = as_states([np.asarray(state) if isinstance(state, list) else state], name="state")
    if not all_pure(batch):
        raise ValueError(f"state must be pure, got one of purity {purity(batch)[0]:.6g}.")
    return batch[0]
