"""How a run is to use a device."""

from dataclasses import dataclass, field
from typing import Any

from qiskit.transpiler import PassManager

from qelm_qiskit.data.provenance import Layout
from qelm_qiskit.runners.options import Options, check_options, twirls_gates
from qelm_qiskit.support.checks import check_number


@dataclass(frozen=True, eq=False, kw_only=True)
class DeviceSettings:
    """The arguments of `run` that concern the device, under the same names.

    What depends on the backend is checked by its runner, and by the placement.
    """

    layout: Any = None
    initial_layout: Any = None
    pass_manager: PassManager | None = None
    copies: int | str = 1
    reset: str | None = None
    reset_error: float | None = None
    coherent_noise: float | None = None
    options: Options = field(default_factory=dict)

    def __post_init__(self) -> None:
        checked = vars(self)
        checked["options"] = check_options(self.options)
        if self.reset_error is not None:
            checked["reset_error"] = check_number("reset_error", self.reset_error, maximum=1)
        if self.coherent_noise is not None:
            checked["coherent_noise"] = check_number("coherent_noise", self.coherent_noise)
        if isinstance(self.layout, Layout) and twirls_gates(self.options):
            # Gate twirling takes no delays, so it cannot repeat a layout's timing.
            checked["layout"] = Layout(self.layout, 0.0, self.layout.purified, self.layout.reset)

    @property
    def names_qubits(self) -> bool:
        """Whether any setting needs a backend with physical qubits."""
        chosen = (self.layout, self.initial_layout, self.pass_manager)
        usual = self.copies == 1 and self.reset in (None, "reset")
        return any(each is not None for each in chosen) or not usual
