"""`qelm info` and `qelm join`."""

import textwrap
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli import methods_text
from qelm_qiskit.cli.outputs import (
    INPUT_FILE,
    OUTPUT_FILE,
    check_dataset_name,
    check_outputs,
    force_option,
    json_option,
    show_figures,
    to_json,
    width_figures,
)

_RECORD_FIGURES = (
    *("reservoir", "num_inputs", "num_nodes", "injections", "measure", "backend", "simulated"),
    *("noisy", "calibrated_at", "layout", "reset_error", "executions", "job_ids", "time"),
)


class Description(NamedTuple):
    """What a file holds: its own figures, sentences on its methods, and the record of its run."""

    figures: dict[str, Any]
    sentences: list[str]
    record: "qelm.Provenance | None" = None


def describe_data(data: "qelm.Dataset") -> Description:
    """Describe a dataset, or the one inside a result."""
    calibration, settings = data.calibration, 1
    if isinstance(data, qelm.ArrayDataset) and data.calibration:
        settings = data.calibration.bits.shape[2]  # It is one row, with a setting for each state.
    figures = {
        "rows": len(data),
        **width_figures(data),
        "shots": "exact" if data.exact else sorted({int(data.shots.min()), int(data.shots.max())}),
        "states_known": data.states is not None,
        "labels": list(data.labels) or None,
        "tapped": data.tapped,
        "calibration_rows": len(calibration) * settings if calibration else 0,
        "calibration_shots": int(calibration.shots.min()) // settings
        if calibration and not data.exact
        else None,
        "repeatable": data.recipe is not None,
    }
    return Description(figures, [*methods_text.data_sentences(data)], data.provenance)


def _readout(path: Path) -> Description:
    readout = qelm.Readout.load(path)
    names = list(readout.target_names)
    if isinstance(readout, qelm.ArrayReadout):
        sentence = (
            f"A product readout of {', '.join(names)} multiplies the values of an array's blocks."
        )
        return Description({"targets": names, "tapped": readout.tapped}, [sentence])
    record = readout.provenance
    sentence = (
        f"A linear readout of {', '.join(names)} was trained with the method "
        f"{readout.method!r} ({readout.description})."
    )
    sentences = [*(methods_text.run_sentences(record) if record else ()), sentence]
    return Description({"method": readout.method, "targets": names}, sentences, record)


def _estimates(path: Path) -> Description:
    result = qelm.Estimates.load(path)
    sentences = []
    for index, data in enumerate(result.datasets):
        names = [name for name, at in zip(result.names, result.sources, strict=True) if at == index]
        sentences += [f"The estimates of {', '.join(names)} come from one measurement."]
        sentences += describe_data(data).sentences
    sentences.append(
        "The readout was fitted to the calibration rows. Error bars are root mean squared errors "
        "that include the shots, the calibration and any bias."
    )
    figures = {
        "targets": list(result.names),
        "rows": len(result),
        "measurements": len(result.datasets),
    }
    return Description(
        {**figures, "all_executions": result.executions}, sentences, result.data.provenance
    )


def _reservoir(path: Path) -> Description:
    reservoir = qelm.Reservoir.load(path)
    figures = {
        "reservoir": reservoir.fingerprint,
        **reservoir.settings,
        "num_nodes": reservoir.num_nodes,
        "outcomes": reservoir.num_outcomes,
        "gates": dict(reservoir.circuit.count_ops()),
    }
    shape = reservoir.num_inputs, reservoir.num_nodes, reservoir.injections, reservoir.measure
    return Description(figures, [methods_text.reservoir_sentence(*shape)])


def _array(path: Path) -> Description:
    array = qelm.ReservoirArray.load(path)
    names = ("num_inputs", "num_nodes", "injections", "settings", "bases")
    figures = {
        "reservoir": array.fingerprint,
        "blocks": len(array.blocks),
        **{name: getattr(array, name) for name in names},
    }
    shape = array.num_inputs, array.num_nodes, array.injections
    return Description(figures, [methods_text.array_sentence(*shape)])


def _folder(path: Path) -> Description:
    """Describe a folder's runs as their files last saw them, without asking IBM."""
    from qelm_qiskit.hardware.folder import measurements

    found = [_measurement(folder) for folder in measurements(path)]
    if len(found) == 1:
        return found[0]
    figures = {
        "measurements": len(found),
        "jobs": dict(sum((Counter(each.figures["jobs"]) for each in found), Counter[str]())),
        "complete": all(each.figures["complete"] for each in found),
        "estimated_seconds": sum(each.figures["estimated_seconds"] for each in found),
    }
    sentences = []
    for number, (own, text, record) in enumerate(found, start=1):
        assert record is not None
        figures[f"measurement_{number}"] = {**own, **_record_figures(record)}
        sentences += [f"Measurement {number} of {len(found)} was as follows.", *text]
    return Description(figures, [*sentences, methods_text.software_sentence(found[0].record)])


def _measurement(folder: Any) -> Description:
    from qelm_qiskit.hardware.ledger import COLLECTED, list_jobs

    shares, record = folder.read_shares(), folder.manifest.provenance
    figures = {
        "jobs": dict(Counter(job.state for job in list_jobs(shares))),
        "complete": all(share.finished for share in shares),
        "estimated_seconds": record.estimated_seconds,
        "billed_seconds": record.billed_seconds,
    }
    if any(share.having(COLLECTED) for share in shares):
        found = describe_data(folder.dataset(shares))
        return found._replace(figures={**figures, **found.figures})
    return Description(figures, ["No counts have been collected yet."], record)


# By the `kind` in a file's header. A new kind of file needs one more entry.
_DESCRIBERS: dict[str, Callable[[Path], Description]] = {
    "Dataset": lambda path: describe_data(qelm.Dataset.load(path)),
    "Estimates": _estimates,
    "Readout": _readout,
    "Reservoir": _reservoir,
    "ReservoirArray": _array,
    "Experiment": lambda path: _folder(path.parent),
}


@click.command(epilog="Example: qelm info data.npz")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@json_option
def info(file: Path, as_json: bool) -> None:
    """Describe a saved file or a run's folder, with a methods paragraph."""
    from qelm_qiskit.data.archive import archive_kind
    from qelm_qiskit.support.checks import check_choice

    kind = "Folder" if file.is_dir() else archive_kind(file)
    if file.is_dir():
        own, sentences, record = _folder(file)
    else:
        own, sentences, record = _DESCRIBERS[check_choice("FILE's kind", kind, _DESCRIBERS)](file)
    figures = {"kind": kind, **own, **(_record_figures(record) if record else {})}
    methods = " ".join([*sentences, methods_text.software_sentence(record)]).strip()
    if as_json:
        click.echo(to_json({**figures, "methods": methods}))
    else:
        show_figures(figures, as_json=False)
        click.echo(f"\nMethods\n{textwrap.fill(methods, 79, break_on_hyphens=False)}")


def _record_figures(record: "qelm.Provenance") -> dict[str, Any]:
    return {
        **{name: getattr(record, name) for name in _RECORD_FIGURES},
        "preparation": record.preparation.kind,
        "options": record.options or None,
        "seed": record.seed if isinstance(record.seed, int | None) else "a generator",
    }


@click.command(epilog="Example: qelm join monday.npz tuesday.npz -o both.npz")
@click.argument("datasets", nargs=-1, required=True, type=INPUT_FILE)
@click.option("-o", "--output", required=True, type=OUTPUT_FILE, help="The joined dataset (.npz).")
@force_option
@json_option
def join(datasets: tuple[Path, ...], output: Path, force: bool, as_json: bool) -> None:
    """Put the rows of DATASETS of the same measurement into one."""
    check_dataset_name(output)
    check_outputs([output], datasets, force=force)
    data = qelm.join_datasets(map(qelm.Dataset.load, datasets))
    data.save(output)
    show_figures({"dataset": str(output), "rows": len(data)}, as_json)


COMMANDS: list[click.Command] = [info, join]
