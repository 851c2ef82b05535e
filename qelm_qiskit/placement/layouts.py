"""Choosing the reservoir's physical qubits from calibration data, or checking a user's choice."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import rustworkx
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.placement.chip import Chip, Qubits, Routes
from qelm_qiskit.placement.footprint import Footprint
from qelm_qiskit.placement.fresh import side_by_side
from qelm_qiskit.placement.pooling import contrast, worth_pooling
from qelm_qiskit.placement.search import FEW_ANCILLAS, Choice, Search
from qelm_qiskit.placement.sources import Fit, Source, draft_source, largest_source
from qelm_qiskit.support.checks import check_integer, describe, warn


class Move(NamedTuple):
    """The physical qubits on which sources leave the input, and all on its way to the reservoir."""

    outlets: Qubits
    qubits: Qubits


def choose_layouts(
    footprint: Footprint, sources: Sequence[Source], chip: Chip, copies: int | None, own: bool
) -> list[Qubits]:
    """Return the reservoir's qubits for each copy, best first; all that help if `copies` is None.

    The reservoir is laid out together with the largest source. Given states all get one usual
    layout, so that their runs can be compared. A narrow circuit of the user's `own` gets it too,
    unless another layout needs fewer gates.
    """
    search, at_once = Search(footprint, sources, chip), footprint.at_once
    largest, inputs = search.largest, footprint.num_inputs // at_once
    narrow = largest.width <= at_once * (inputs + max(inputs, FEW_ANCILLAS))
    chosen: list[Choice] = []
    if narrow and not search.fixed_sites and len(footprint.parts) == 1:
        chosen = search.pack(
            side_by_side(_short_chain(inputs, chip), at_once), copies, roomy=copies == 1
        )
    if not chosen or (own and chosen[0].gates > sum(source.unrouted_gates for source in sources)):
        joint = search.pack(largest, copies, roomy=False)
        if not chosen or (len(joint) >= (copies or 1) and joint[0].gates < chosen[0].gates):
            chosen = joint
    return chosen_layouts(chosen, search, copies)


def chosen_layouts(chosen: list[Choice], search: Search, copies: int | None) -> list[Qubits]:
    """Return the layouts that a search found, or say why they are too few."""
    footprint, largest, fixed, chip = (
        search.footprint,
        search.largest,
        search.fixed_sites,
        search.chip,
    )
    if not chosen and fixed:
        raise ValueError(
            f"The qubits chosen for the circuit must leave room for {footprint.num_nodes} node(s) "
            f"beside them, and be joined by working links, got {sorted(fixed)}."
        )
    if not chosen:
        raise ValueError(
            f"backend must have {largest.width + footprint.num_nodes} linked working qubits, with "
            f"the {largest.width} that prepare the inputs next to each other, got a device with "
            f"{len(chip.usable)} working qubits and no such region."
        )
    if copies is None:
        contrasts = [contrast(footprint, chip, c.layout, c.region, c.gates) for c in chosen]
        chosen = [chosen[index] for index in worth_pooling(contrasts)]
    if copies is not None and len(chosen) < copies:
        raise ValueError(
            f"copies must be at most {len(chosen)} for this experiment on this device, "
            f"got {copies}. Pass copies='max' for as many as fit."
        )
    return [choice.layout for choice in chosen]


def check_layouts(layout: Any, size: int, chip: Chip) -> list[Qubits]:
    """Return a user's `layout` as one tuple per copy."""
    needed = (
        f"layout must list {size} different physical qubits, the inputs and then "
        f"the nodes, or one such list per copy, got {describe(layout)}."
    )
    if not np.iterable(layout) or isinstance(layout, str | dict) or not list(layout):
        raise ValueError(needed)
    nested = all(map(np.iterable, layout))
    layouts = [_working_qubits("layout", part, chip) for part in (layout if nested else [layout])]
    used = {qubit for part in layouts for qubit in part}
    if {len(part) for part in layouts} != {size} or len(used) < np.size(layouts):
        raise ValueError(needed)
    return layouts


def check_links(layouts: list[Qubits], footprint: Footprint, chip: Chip) -> None:
    """Refuse a user's layouts on which the steps cannot be routed."""
    for qubits in layouts:
        islands = rustworkx.weakly_connected_components(chip.coupling(qubits).graph)
        for part in footprint.parts:
            if not any(island.issuperset(part) for island in islands):
                raise ValueError(
                    "layout must join the qubits that share gates by working links, got "
                    f"{qubits}, in which {[qubits[wire] for wire in part]} are not so joined."
                )


def check_initial_layout(initial_layout: Any, width: int, chip: Chip) -> Qubits:
    """Return a user's physical qubits for their circuit, or for the widest of their circuits."""
    listed = np.iterable(initial_layout) and not isinstance(initial_layout, str | dict | set)
    qubits = _working_qubits("initial_layout", initial_layout, chip) if listed else ()
    if not len(qubits) == len(set(qubits)) == width:
        raise ValueError(
            f"initial_layout must list {width} different physical qubits, one for each qubit of "
            f"the circuit, got {describe(initial_layout)}."
        )
    return qubits


def fit_copies(
    footprint: Footprint,
    source: Source,
    chip: Chip,
    layouts: list[Qubits],
    moves: Sequence[Move] = (),
) -> list[Fit]:
    """Lay a source beside the reservoir of each copy, or at the start of that copy's move."""
    inputs, fits = footprint.num_inputs, []
    moves = moves or [Move(layout[:inputs], layout[:inputs]) for layout in layouts]
    regions = [{*layout, *move.qubits} for layout, move in zip(layouts, moves, strict=True)]
    for layout, move, region in zip(layouts, moves, regions, strict=True):
        if clash := sorted(source.fixed_sites.intersection(layout[inputs:])):
            raise ValueError(
                "layout must keep the nodes off the qubits that initial_layout or pass_manager "
                f"gives to the circuit, got {clash} in both. Leave out one of them."
            )
        others = set().union(*(other for other in regions if other is not region))
        taken = others.union(layout[inputs:])
        # An idle qubit stays between copies if possible.
        for blocked in (taken | chip.neighbours(others).difference(region), taken):
            if fit := source.fit(chip, Routes(chip, blocked), move.outlets, footprint.injections):
                break
        else:
            raise ValueError(
                f"layout must leave {source.width} linked qubits, the inputs among them, to "
                f"prepare the states without touching the nodes, got {layout}, which does not. "
                "Choose another layout for training and test runs alike."
            )
        region.update(fit.region)
        fits.append(fit)
    everything = set().union(*regions)
    if any(chip.neighbours(region) & (everything - region) for region in regions):
        warn("Some copies have no idle qubit between them, which invites crosstalk.")
    return fits


def shared_moves(
    footprint: Footprint, sources: Sequence[Source], chip: Chip, layouts: list[Qubits]
) -> list[Move]:
    """Return the move that the largest source needs in each copy, for all sources to make.

    An array's calibration then makes it too, and so measures its noise.
    """
    guide, moves = largest_source(sources), []
    for fit in fit_copies(footprint, guide, chip, layouts):
        # A circuit that is still to be routed ends on other qubits than it starts on.
        linked = all(chip.graph.has_edge(fit.sites[a], fit.sites[b]) for a, b in fit.draft.links)
        outlets = fit.outlets if linked else fit.inputs
        paths = map(fit.routes.path, outlets, fit.inputs)
        moves.append(Move(outlets, tuple(sorted(set().union(*paths)))))
        guide.propose(fit._replace(inputs=outlets))
    return moves


def _working_qubits(name: str, listed: Any, chip: Chip) -> Qubits:
    top = chip.target.num_qubits - 1
    qubits = tuple(check_integer(f"Each qubit of {name}", qubit, 0, top) for qubit in listed)
    if faulty := sorted(set(qubits) - chip.usable):
        raise ValueError(
            f"{name} must use working qubits, but the device lists {faulty} as faulty."
        )
    return qubits


def _short_chain(inputs: int, chip: Chip) -> Source:
    """Return a chain through the inputs, with the one ancilla for each that mixed states need."""
    chain, first = QuantumCircuit(2 * inputs), inputs // 2
    for pair in pairwise(chain.qubits):
        chain.cx(*pair)
    return draft_source(Preparation(chain, range(first, first + inputs)), chip)
