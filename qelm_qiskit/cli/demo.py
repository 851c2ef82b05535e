"""`qelm demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import (
    OUTPUT_FILE,
    check_outputs,
    check_picture_name,
    json_option,
    to_json,
)

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

    from qelm_qiskit.support.checks import Array

_QUBITS, _HALF, _STEPS = 8, 4, 3


@click.command(epilog="Example: qelm demo --backend fake_kingston -o entropy.png")
@click.option("--backend", default="fake_fez", show_default=True, help="A device snapshot.")
@click.option("--shots", default=20_000, show_default=True, help="Shots for each angle.")
@click.option("--seed", default=1, show_default=True, help="Seeds the shots.")
@click.option(
    "-o",
    "--output",
    default="qelm_demo.png",
    show_default=True,
    type=OUTPUT_FILE,
    help="Where to write the plot.",
)
@json_option
def demo(backend: str, shots: int, seed: int, output: Path, as_json: bool) -> None:
    """Measure entanglement under a device's noise. No account is needed.

    The Renyi entropy of half an Ising chain is estimated, and shown beside that of the state which
    the simulated device made, and that of the ideal circuit.
    """
    from matplotlib.figure import Figure

    from qelm_qiskit.runners.kinds import named_backend

    check_picture_name("--output", output)
    check_outputs([output], force=True)
    device, inputs = named_backend(backend), _ising_chain()
    entropy = qelm.subsystem(qelm.renyi_entropy, range(_HALF))
    result = qelm.estimate(inputs, entropy, shots=shots, backend=device, seed=seed)

    angles, ideal = result.parameters["angle"], qelm.renyi_entropy(result.data.states)
    plans = qelm.plan(inputs, entropy, shots=shots, backend=device).plans
    true = qelm.renyi_entropy(_states_made(plans[0], device, angles)) if plans else ideal

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    ax = figure.subplots()
    ax.plot(angles, ideal, "--", color="0.55", label="the ideal circuit")
    ax.plot(angles, true, color="C1", label="the state that the device made")
    ax.errorbar(angles, result.values, result.errors, fmt="o", markersize=3.5, label="estimate")
    ax.set(xlabel="angle of each Trotter step", ylabel="Renyi entropy of half the chain, bits")
    ax.set_title(f"Ising chain of {_QUBITS} qubits, simulated on {backend}")
    ax.legend()
    output.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(output, dpi=120)

    table = {"angle": angles, "estimate": result.values, "error": result.errors}
    table |= {"true": true, "ideal": ideal}
    if as_json:
        columns = {name: column.tolist() for name, column in table.items()}
        click.echo(to_json({**columns, "executions": result.executions, "plot": str(output)}))
        return
    click.echo(
        f"Renyi entropy of {_HALF} of {_QUBITS} qubits after {_STEPS} Trotter steps of an Ising "
        f"chain,\nsimulated on {backend} with {shots:,} shots for each angle.\n"
    )
    click.echo("".join(f"{name:>10}" for name in table))
    for row in zip(*table.values(), strict=True):
        click.echo("".join(f"{value:z10.3f}" for value in row))
    click.echo(
        "\n'true' is the state that the device made. Any noise in its gates sets it apart from "
        f"'ideal'.\nWrote {output}"
    )


def _ising_chain() -> "qelm.Preparation":
    import numpy as np
    from qiskit.circuit import Parameter, QuantumCircuit

    angle, chain = Parameter("angle"), QuantumCircuit(_QUBITS)
    for _ in range(_STEPS):
        chain.rx(angle, range(_QUBITS))
        for qubit in [*range(0, _QUBITS - 1, 2), *range(1, _QUBITS - 1, 2)]:
            chain.rzz(angle, qubit, qubit + 1)
    return qelm.Preparation(chain, range(_QUBITS), np.linspace(0, 1.2, 13))


def _states_made(planned: "qelm.Plan", device: "BackendV2", angles: "Array") -> list["Array"]:
    """Get the true states from Aer alone, by stopping the placed circuit where the chain ends."""
    from itertools import takewhile

    from qiskit_aer import AerSimulator
    from qiskit_aer.library import SaveDensityMatrix

    source = planned.circuit.copy_empty_like()
    nodes = {source.qubits[qubit] for qubit in planned.layout[_HALF:]}
    for instruction in takewhile(lambda each: each.name != "barrier", planned.circuit.data):
        # The nodes only wait here, and each would make the density matrix four times as large.
        if instruction.name != "delay" or nodes.isdisjoint(instruction.qubits):
            source.append(instruction)
    source.append(SaveDensityMatrix(_HALF), list(planned.layout[:_HALF]))
    simulator = AerSimulator.from_backend(device, method="density_matrix")
    result = simulator.run([source.assign_parameters([angle]) for angle in angles]).result()
    return [result.data(row)["density_matrix"].data for row in range(len(angles))]


COMMANDS = [demo]
