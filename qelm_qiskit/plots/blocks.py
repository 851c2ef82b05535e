"""The blocks of an array on the chip."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import rustworkx
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import Normalize
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.placement.chip import link_graph
from qelm_qiskit.readout.arrays.blocks import TrainedBlock
from qelm_qiskit.readout.arrays.product_readout import tapped_qubits
from qelm_qiskit.runners.kinds import named_backend
from qelm_qiskit.running.repeating import stored_experiment
from qelm_qiskit.support.checks import Array, check_type, describe


def plot_blocks(
    data: ArrayDataset | Estimates,
    backend: BackendV2 | str | None = None,
    *,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw where an array ran on the chip, with each block in the colour of its gain.

    The gain is the share of a qubit's signal that the block kept in its calibration, so 1 is
    perfect. Large discs are inputs, with their number in your state, and small ones are nodes.
    Dark grey qubits served only your circuit.

    Args:
        data: The dataset of an array, or estimates, whose first dataset is drawn.
        backend: The device or its name. The default is the snapshot of the one in the record.
        ax: The axes to draw on.
        **style: Keywords for the colours: `cmap`, and `clim=(lowest, highest)`.
    """
    data = check_type("data", data.data if isinstance(data, Estimates) else data, ArrayDataset)
    record = data.provenance
    if record is None or record.layout is None or data.calibration is None:
        raise ValueError(f"data must come from a device or a snapshot, got {describe(data)}.")
    layouts = np.atleast_2d(record.layout)
    points, links = _chip(backend or record.backend, layouts.max())
    wires, gains = _wires(data), _gains(data)
    owners = np.full(len(points), -1)
    for number, own in enumerate(layout[each] for layout in layouts for each in wires):
        owners[own] = number
    inputs = layouts[:, : data.num_inputs].ravel()

    ax = ax or plt.gca()
    colours = {"cmap": "viridis", "norm": Normalize(min(gains.min(), 0.99), 1), **style}
    inside = links[(owners[links[:, 0]] == owners[links[:, 1]]) & (owners[links[:, 0]] >= 0)]
    ax.add_collection(LineCollection([*points[links]], colors="0.85", linewidths=1, zorder=0))
    ax.add_collection(
        LineCollection(
            [*points[inside]], array=gains[owners[inside[:, 0]]], linewidths=4, zorder=1, **colours
        )
    )
    _discs(ax, points, 0.25, facecolors="0.85")
    _discs(ax, points[[q for own in record.ancillas or () for q in own]], 0.4, facecolors="0.45")
    used = np.flatnonzero(owners >= 0)
    widths = np.where(np.isin(used, inputs), 0.85, 0.5)
    discs = _discs(ax, points[used], widths, array=gains[owners[used]], **colours)
    for qubit, name in zip(inputs, tapped_qubits(data) * len(layouts), strict=True):
        light = np.dot(discs.to_rgba(gains[owners[qubit]])[:3], [0.3, 0.6, 0.1]) > 0.5
        text = {"color": "k" if light else "w", "size": 7, "ha": "center", "va": "center_baseline"}
        ax.annotate(str(name), points[qubit], **text)  # type: ignore[arg-type]
    ax.figure.colorbar(discs, ax=ax, label="gain of the block", shrink=0.8)
    low, high = points.min(axis=0) - 0.6, points.max(axis=0) + 0.6
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", title=record.backend)
    ax.set_axis_off()
    return ax


def _discs(ax: Axes, points: Array, widths: Any, **style: Any) -> EllipseCollection:
    """Draw discs whose width is measured in links, so that they fit at any size of figure."""
    discs = EllipseCollection(
        widths, widths, 0, units="xy", offsets=points, offset_transform=ax.transData, **style
    )
    discs.set_zorder(2)
    ax.add_collection(discs)
    return discs


def _chip(backend: Any, highest: int) -> tuple[Array, Array]:
    """Return the position of each qubit, with neighbours about 1 apart, and the linked pairs."""
    if isinstance(backend, str):
        try:
            backend = named_backend(backend.replace("ibm_", "fake_", 1))
        except ValueError:
            raise ValueError(f"backend must be given, since {backend} has no snapshot.") from None
    size = check_type("backend", backend, BackendV2).num_qubits
    if size <= highest:
        raise ValueError(f"backend must have the qubit {highest} of these data, got {size} qubits.")
    links = np.unique(np.sort([*(backend.coupling_map or ())]).reshape(-1, 2), axis=0).astype(int)
    described = backend.configuration() if hasattr(backend, "configuration") else None
    if coordinates := getattr(described, "coords", None):
        return np.array(coordinates, dtype=float), links
    graph = link_graph(map(tuple, links.tolist()), size)
    points = np.array([*rustworkx.spring_layout(graph, num_iter=500, seed=0).values()])
    lengths = np.linalg.norm(points[links[:, 0]] - points[links[:, 1]], axis=1)
    return points / (np.median(lengths) if len(links) else 1), links


def _wires(data: ArrayDataset) -> list[list[int]]:
    """Return each block's places in a layout, which lists all inputs and then all nodes."""
    array = check_type("The reservoir of data", stored_experiment(data)[0], ReservoirArray)
    counts = [block.num_nodes for block in array.blocks]
    if len(data.blocks) < len(counts):  # Placement has joined blocks, whose nodes stay theirs.
        counts = [sum(counts[own] for own in block.inputs) for block in data.blocks]
    ends = data.num_inputs + np.cumsum(counts)
    return [
        [*block.inputs, *range(end - count, end)]
        for block, count, end in zip(data.blocks, counts, ends, strict=True)
    ]


def _gains(data: ArrayDataset) -> Array:
    """Return the mean gain of the Paulis on single inputs, for each block of each copy."""
    assert data.calibration is not None
    gains = []
    for bits, settings in zip(data.calibration.bits, data.calibration.settings, strict=True):
        for block in data.blocks:
            single = block.visible & (block.letters.any(axis=1).sum(axis=1) == 1)
            gains.append(TrainedBlock.of(block, bits[0], settings[0]).gains[single].mean())
    return np.array(gains)
