import subprocess
import sys

import qelm_qiskit as qelm


def test_every_public_name_loads_and_is_documented():
    assert {"run", "train", "Dataset"} <= set(qelm.__all__)
    assert all(getattr(qelm, name).__doc__ for name in qelm.__all__)


def test_simulating_and_training_load_no_heavy_package():
    script = """
import sys
import qelm_qiskit as qelm
assert "numpy" not in sys.modules
data = qelm.run(qelm.random_reservoir(2, seed=1), qelm.random_states(50, seed=1), seed=1)
qelm.train(data, "Z").predict(data)
print(*{"qiskit_ibm_runtime", "qiskit_aer", "sklearn", "matplotlib", "pandas"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("", "")
