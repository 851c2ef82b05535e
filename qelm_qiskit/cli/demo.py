"""`qelm demo`."""

import json
from pathlib import Path

import click

import qelm_qiskit as qelm

_TRAINING_STATES, _TEST_STATES = 200, 100


@click.command(epilog="Example: qelm demo --backend fake_kingston -o purity.png")
@click.option("--backend", default="fake_fez", show_default=True, help="A device snapshot.")
@click.option("--shots", default=4096, show_default=True, help="Shots per state.")
@click.option("--seed", default=1, show_default=True, help="Seeds states, reservoir and shots.")
@click.option(
    "-o",
    "--output",
    default="qelm_demo.png",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the plot.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def demo(backend: str, shots: int, seed: int, output: Path, as_json: bool) -> None:
    """Learn a qubit's purity under a device's noise. No account is needed."""
    import numpy as np
    from matplotlib.figure import Figure

    state_seed, reservoir_seed, shot_seed = np.random.SeedSequence(seed).spawn(3)
    states = qelm.random_states(_TRAINING_STATES + _TEST_STATES, seed=state_seed)
    reservoir = qelm.random_reservoir(4, injections=2, reps=4, seed=reservoir_seed)
    data = qelm.run(reservoir, states, shots=shots, backend=backend, seed=shot_seed)
    readout = qelm.train(data[:_TRAINING_STATES], qelm.purity)
    predicted = readout.predict(data[_TRAINING_STATES:])
    true = qelm.purity(states[_TRAINING_STATES:])
    circuit, _ = qelm.build_circuit(reservoir, states)
    figures = {
        "qubits": circuit.num_qubits,
        "depth": circuit.depth(),
        "two_qubit_gates": circuit.num_nonlocal_gates(),
        "test_mse": float(np.mean((predicted - true) ** 2)),
        "mean_mse": float(np.mean((readout.training_labels.mean() - true) ** 2)),
        "plot": str(output),
    }
    figure = Figure(figsize=(4.5, 4.5), layout="constrained")
    qelm.plots.plot_predictions(true, predicted, ax=figure.subplots())
    figure.savefig(output, dpi=150)
    lines = [f"{name}: {value}" for name, value in figures.items()]
    click.echo(json.dumps(figures) if as_json else "\n".join(lines))
