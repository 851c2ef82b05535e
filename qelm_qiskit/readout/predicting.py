"""What all readouts do alike: from estimates of columns to targets with error bars."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.quantum.columns import Link, RowErrors, linked_row, linked_values
from qelm_qiskit.support.checks import Array, warn

if TYPE_CHECKING:
    from qelm_qiskit.data.dataset import Dataset


class Predictor:
    """The methods that `Readout` and `ArrayReadout` share."""

    target_names: tuple[str, ...]
    _single: bool
    _links: tuple[Link, ...]

    def predict(
        self,
        data: "Dataset | Array",
        *,
        return_std: bool = False,
        return_cov: bool = False,
        shots: Any = None,
    ) -> Any:
        """Estimate the targets of each row.

        If the data have calibration rows, the measurement is fitted to those afresh. A row that
        the training says nothing about gets NaN, and a `QELMWarning` gives the reason. An entropy
        whose purity cannot be told from zero is a lower bound, with an infinite error bar.

        Args:
            data: A dataset from the reservoir of the training data. Without calibration rows, it
                must also share their physical qubits and their way of preparing inputs. A plain
                array of frequencies `(n, outcomes)` skips these checks.
            return_std: Whether to return error bars too. They are root mean squared errors, which
                include the row's shots, the finite training, bias and systematic error.
            return_cov: Whether to return, in their place, the covariance of each row's errors,
                of shape `(n, targets, targets)`.
            shots: For a plain array, the shots of each row or of all. Error bars need them;
                otherwise the default is the shots of the training data.

        Returns:
            Estimates of shape `(n,)` or `(n, targets)`; or those and their errors.
        """
        if return_std and return_cov:
            raise ValueError("At most one of return_std and return_cov must be True, got both.")
        entropies = any(not link.through_state for link in self._links)
        if not (return_std or return_cov or entropies):
            columns = self._columns(data, shots, False)[0]
            return self._shaped(linked_values(columns, self._links, len(self.target_names)))
        if return_std and not self._links and (quick := self._variances(data, shots)):
            return self._shaped(quick[0]), self._shaped(np.sqrt(quick[1]))
        values, errors = self._with_errors(data, shots)
        if return_cov:
            return self._shaped(values), np.array([row.covariance() for row in errors])
        bars = self._shaped(np.sqrt([row.variances for row in errors]))
        return (self._shaped(values), bars) if return_std else self._shaped(values)

    def save(self, path: PathLike) -> None:
        """Write the readout to an `.npz` file, atomically."""
        from qelm_qiskit.readout.model_file import write_readout

        write_readout(self, path)

    @staticmethod
    def load(path: PathLike) -> Any:
        """Read a readout that `save` wrote."""
        from qelm_qiskit.readout.model_file import read_readout

        return read_readout(path)

    def _with_errors(self, data: Any, shots: Any = None) -> tuple[Array, list[RowErrors]]:
        """Return the targets `(n, targets)`, and the errors of each row."""
        columns, errors = self._columns(data, shots, True)
        rows = [
            linked_row(*row, self._links, len(self.target_names))
            for row in zip(columns, errors, strict=True)
        ]
        if any(np.isinf(row.variances).any() for _, row in rows):
            warn(
                "Some purities cannot be told from zero. Their entropies are lower bounds, with "
                "infinite error bars, and a mutual information that needs them is NaN. Use more "
                "shots or a smaller subsystem."
            )
        return np.array([values for values, _ in rows]), [row for _, row in rows]

    def _columns(
        self, data: Any, shots: Any, with_errors: bool
    ) -> tuple[Array, Iterator[RowErrors]]:
        """Return the estimates `(n, columns)` and, if they are wanted, each row's errors."""
        raise NotImplementedError

    def _variances(self, data: Any, shots: Any) -> tuple[Array, Array] | None:
        """Return the columns and their variances, if that is quicker without the covariance."""
        return None

    def _shaped(self, columns: Array) -> Array:
        return columns[:, 0] if self._single else columns
