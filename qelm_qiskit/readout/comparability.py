"""Whether weights from one run hold for another, which brings no calibration rows."""

from collections.abc import Callable

import numpy as np

from qelm_qiskit.data.provenance import Provenance

# A bias of half an error bar takes a 95% interval down to 92%.
_TOLERABLE_BIAS = 0.5


def check_comparable(
    ours: Provenance,
    theirs: Provenance,
    injections: int,
    calibrated: bool,
    sensitivity: Callable[[], float],
) -> None:
    """Refuse data whose inputs were made so differently that the estimates would be biased.

    Args:
        ours: The record of the training run.
        theirs: That of the data.
        injections: Their injections.
        calibrated: Whether the weights come from calibration rows, and so undo no preparation.
        sensitivity: Gives the most error bars by which an estimate could move if all shots changed.
    """
    before, after = ours.preparation, theirs.preparation
    if not (ours.noisy or theirs.noisy):
        return
    if None in (before.kind, after.kind) and after.kind != "own":  # Too old a record to tell.
        return
    same = (before.kind, before.digest) == (after.kind, after.digest)
    alike = same or calibrated or not ours.noisy
    shares = {}
    if before.error is None or after.error is None:
        shares["were made by another circuit, whose noise is unknown"] = 0 if alike else 1.0
    elif not calibrated:
        # The weights undo the training circuit's noise. Given states should suffer just that, and
        # the state that a user's own circuit made should be left as it is.
        undone = before.error - after.error * (alike or after.kind != "own")
        shares["were made with other noise than the training states"] = injections * abs(undone)
    if theirs.node_t2:
        wait = (injections - 1) * abs(after.seconds - before.seconds)
        shares["kept the nodes waiting for another time"] = wait / theirs.node_t2
    resets = ours.reset_error or 0.0, theirs.reset_error or 0.0
    if injections > 1 and resets[0] != resets[1]:
        change = 1.0 if any(isinstance(error, str) for error in resets) else np.ptp(resets)
        shares["had another reset_error"] = (injections - 1) * (theirs.num_inputs or 1) * change
    if (share := sum(shares.values())) and share * sensitivity() > _TOLERABLE_BIAS:
        raise ValueError(
            "data must be prepared like the training states or have calibration rows, but their "
            f"inputs {max(shares, key=shares.__getitem__)}, which would bias the estimates. Run "
            "them with calibration=True, and train on a property of the state with method 'auto', "
            "'bayes' or 'unbiased'. For given states, layout=training_data.layout repeats the "
            "preparation. Passing data.frequencies skips this check."
        )
