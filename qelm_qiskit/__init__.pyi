from . import plots as plots
from .circuits.families import haar_reservoir as haar_reservoir
from .circuits.families import hamiltonian_reservoir as hamiltonian_reservoir
from .circuits.families import random_reservoir as random_reservoir
from .circuits.injection import build_circuit as build_circuit
from .circuits.preparation import Preparation as Preparation
from .circuits.reservoir import Reservoir as Reservoir
from .data.checks import QELMWarning as QELMWarning
from .data.dataset import Dataset as Dataset
from .data.polynomials import polynomial_dimension as polynomial_dimension
from .data.provenance import Provenance as Provenance
from .data.states import as_states as as_states
from .data.states import random_states as random_states
from .data.states import stabilizer_states as stabilizer_states
from .data.targets import fidelity as fidelity
from .data.targets import observable as observable
from .data.targets import pauli_labels as pauli_labels
from .data.targets import power_trace as power_trace
from .data.targets import purity as purity
from .data.targets import target_values as target_values
from .data.targets import witness as witness
from .execution.run import run as run
from .readout.diagnostics import Diagnostics as Diagnostics
from .readout.diagnostics import diagnose as diagnose
from .readout.readout import Readout as Readout
from .readout.train import train as train

__version__: str
