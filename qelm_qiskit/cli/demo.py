"""`qelm demo`."""

import json
import warnings
from pathlib import Path

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import OUTPUT_FILE, check_outputs, json_option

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
    type=OUTPUT_FILE,
    help="Where to write the plot.",
)
@json_option
def demo(backend: str, shots: int, seed: int, output: Path, as_json: bool) -> None:
    """Learn a qubit's purity under a device's noise. No account is needed.

    A designed reservoir is shown beside the paper's recipe: a random reservoir, only its nodes
    measured, and a truncated pseudoinverse.
    """
    import numpy as np
    from matplotlib.figure import Figure

    from qelm_qiskit.runners.kinds import named_backend
    from qelm_qiskit.support.checks import make_rng

    if output.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--output must end in .png, .pdf or .svg, got {str(output)!r}.")
    check_outputs([output], force=True)
    rng, device = make_rng(seed), named_backend(backend)
    states = qelm.random_states(_TRAINING_STATES + _TEST_STATES, seed=rng)
    known, true = states[:_TRAINING_STATES], qelm.purity(states[_TRAINING_STATES:])
    recipe = qelm.random_reservoir(4, injections=2, reps=4, measure="nodes", seed=rng)
    start = qelm.random_reservoir(2, injections=2, reps=3, seed=rng)
    designed = qelm.design_reservoir(
        start, qelm.purity, known, shots=shots, backend=device, seed=rng.spawn(1)[0]
    )
    contenders = {"Designed reservoir": (designed, "auto"), "Paper's recipe": (recipe, "truncated")}

    figure = Figure(figsize=(8, 4), layout="constrained")
    figure.suptitle(
        f"Purity of {_TEST_STATES} unseen states, {shots} shots each, simulated on {backend}"
    )
    results: dict[str, dict[str, float]] = {}
    for ax, (name, (reservoir, method)) in zip(
        figure.subplots(1, 2, sharex=True, sharey=True), contenders.items(), strict=True
    ):
        data = qelm.run(reservoir, states, shots=shots, backend=device, seed=rng)
        # The recipe is here to be compared with, however badly it does.
        with warnings.catch_warnings(action=None if reservoir is designed else "ignore"):
            readout = qelm.train(data[:_TRAINING_STATES], qelm.purity, method=method)
        predicted, errors = readout.predict(data[_TRAINING_STATES:], return_std=True)
        circuit, _ = qelm.build_circuit(reservoir, states)
        mse = float(np.mean((predicted - true) ** 2))
        results[name] = {
            "qubits": circuit.num_qubits,
            "depth": circuit.depth(),
            "two_qubit_gates": circuit.num_nonlocal_gates(),
            "test_mse": mse,
        }
        qelm.plots.plot_predictions(true, predicted, errors, ax=ax).set_title(
            f"{name}: MSE {mse:.1e}"
        )
        ax.label_outer()
    output.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(output, dpi=150)

    baseline = float(np.mean((qelm.purity(known).mean() - true) ** 2))
    if as_json:
        ours, theirs = results.values()
        click.echo(
            json.dumps(
                {"designed": ours, "paper": theirs, "baseline_mse": baseline, "plot": str(output)}
            )
        )
        return
    click.echo(
        f"One-qubit purity from two injections, simulated on {backend}: {_TRAINING_STATES} "
        f"training and {_TEST_STATES} test states, {shots} shots each.\n"
    )
    click.echo(f"{'':20}{'qubits':>6}{'depth':>7}{'two-qubit gates':>17}{'test MSE':>10}")
    for name, row in results.items():
        click.echo("{:20}{:6}{:7}{:17}{:10.1e}".format(name, *row.values()))
    click.echo(f"{'Guessing the mean':50}{baseline:10.1e}\n\nWrote {output}")


COMMANDS = [demo]
