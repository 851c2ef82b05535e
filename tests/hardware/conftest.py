import pytest
from qiskit_ibm_runtime import QiskitRuntimeService

from qelm_qiskit.hardware import limits, uploads
from tests.hardware import isolation
from tests.hardware.experiment import EXECUTIONS_PER_JOB
from tests.hardware.server import Server

REAL_WAITS = {name: getattr(uploads, name) for name in ("WINDOW_SECONDS", "SETTLE_SECONDS")}


@pytest.fixture(scope="session")
def running_server():
    server = Server()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(autouse=True)
def server(running_server, monkeypatch, tmp_path):
    """The only address that a test can reach."""
    running_server.reset()
    uploads._recent.clear()
    isolation.isolate(monkeypatch, running_server.port, tmp_path)
    return running_server


@pytest.fixture
def service(server):
    isolation.save_account(server.port)
    return QiskitRuntimeService()


@pytest.fixture
def device(service):
    return service.backend("ibm_manila")


@pytest.fixture
def folder(tmp_path):
    """A run's folder, which must end without the token in it."""
    yield tmp_path / "run"
    for file in (tmp_path / "run").rglob("*"):
        for encoding in ("utf-8", "utf-32-le"):  # NumPy stores text in the second.
            assert file.is_dir() or isolation.TOKEN.encode(encoding) not in file.read_bytes()


@pytest.fixture
def three_jobs(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXECUTIONS", EXECUTIONS_PER_JOB)


class Clock:
    """Stands in for the `time` module, and only pretends to sleep."""

    now = 1e9

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    """The library's real waits, on a clock that skips them."""
    clock = Clock()
    monkeypatch.setattr(uploads, "time", clock)
    for name, seconds in REAL_WAITS.items():
        monkeypatch.setattr(uploads, name, seconds)
    return clock
