"""A stand-in for IBM's service on loopback. It runs jobs on a noiseless Aer, and fails on cue."""

import base64
import json
import threading
import time
import traceback
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import ParamsModel
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

from tests.hardware.isolation import INSTANCE, OTHER_INSTANCE

SNAPSHOTS = {
    "ibm_manila": fake_provider.FakeManilaV2,
    "mock_manila": fake_provider.FakeManilaV2,
    "ibm_guadalupe": fake_provider.FakeGuadalupeV2,
    "ibm_boston": fake_provider.FakeBoston,
}
MEASURED_AT = "2026-03-04T05:06:07+00:00"


@dataclass
class Job:
    id: str
    request: dict
    status: str
    reason: str | None = None
    reason_code: int | None = None
    result: dict | str | None = None
    hidden_searches: int = 0
    instance: str = INSTANCE
    billed: float | None = None

    @property
    def program(self):
        model = ParamsModel.model_validate(self.request["params"])
        return QUANTUM_PROGRAM_PARAMS_CONVERTERS["v2.0"].decoder(model)[0]

    def describe(self):
        return {
            "id": self.id,
            "backend": self.request["backend"],
            "program": {"id": "executor"},
            "state": {
                "status": self.status,
                "reason": self.reason,
                "reason_code": self.reason_code,
            },
            "tags": self.request.get("tags"),
            "created": MEASURED_AT,
        }


class Server(ThreadingHTTPServer):
    """
    Attributes:
        jobs: Every job that was accepted.
        posts: How many submissions arrived, refused ones too.
        on_submit: What happens to the next submissions: (accept it?, HTTP code or None to hang up).
        new_status: The status of a new job, and `new_reason` the reason for it.
        fault: Changes each circuit before it runs.
        hidden_searches: How many searches miss a new job.
        broken: Maps a part of a path to the HTTP code that it gets.
        calibrate: Changes a device's properties before they are served.
        limits: The seconds that an instance may use. Each instance sees only its own jobs.
        bill: The seconds that a job is billed when it completes.
        accounting: Whether bills are "pending" or "complete".
        mocks: The instances that have mock devices.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.lock = self.server_address[1], threading.Lock()
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.jobs, self.posts, self.requests, self.on_submit = [], 0, 0, deque()
        self.new_status, self.hidden_searches, self.broken = "Completed", 0, {}
        self.calibrate = lambda properties: None
        self.new_reason, self.fault = None, lambda circuit: circuit
        self.limits, self.bill, self.accounting, self.mocks = {}, 3, "complete", {INSTANCE}

    def billed(self, job):
        return self.bill * (job.status == "Completed") if job.billed is None else job.billed

    def usage(self, instance):
        real = [job for job in self.jobs if not job.request["backend"].startswith("mock")]
        used = sum(self.billed(job) for job in real if job.instance == instance)
        if (limit := self.limits.get(instance)) is None:
            return {"usage_consumed_seconds": used, "usage_allocation_seconds": 1}
        return {
            "usage_consumed_seconds": used,
            "usage_limit_seconds": limit,
            "usage_limit_reached": used >= limit,
        }

    def finish(self):
        for job in self.jobs:
            if job.status in ("Queued", "Running"):
                job.status = "Completed"

    def answer(self, method, path, query, body, instance):
        self.requests += 1
        for part, code in self.broken.items():
            if part in f"{method} {path}":
                return code, {"errors": "Broken."}
        match method, *path.strip("/").split("/"):
            case "POST", "identity", "token":
                claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
                parts = [{"alg": "none"}, claims, {}]
                encoded = [base64.urlsafe_b64encode(json.dumps(p).encode()).decode() for p in parts]
                return 200, {"access_token": ".".join(part.rstrip("=") for part in encoded)}
            case "POST", "v3", "resources", "search":
                item = {
                    "tags": [],
                    "doc": {"extensions": {"a": 1}},
                    "service_plan_unique_id": "plan",
                }
                named = {"open": INSTANCE, "paid": OTHER_INSTANCE}
                return 200, {"items": [{**item, "name": n, "crn": crn} for n, crn in named.items()]}
            case "GET", "plan":
                return 200, {"metadata": {"pricing": {"type": "free"}}}
            case "GET", "backends":
                names = [n for n in SNAPSHOTS if instance in self.mocks or "mock" not in n]
                return 200, {"devices": [{"name": n, "class": n.split("_")[0]} for n in names]}
            case "GET", "backends", name, "configuration":
                return 200, {**_snapshot(name, "conf_filename"), "backend_name": name}
            case "GET", "backends", name, "properties":
                properties = _snapshot(name, "props_filename")
                self.calibrate(properties)
                return 200, properties
            case "GET", "backends", _, "status":
                return 200, {"state": True, "status": "active", "length_queue": 0}
            case "GET", "instances", "usage":
                return 200, self.usage(instance)
            case "PATCH", "sessions", _:
                return 200, {}
            case "POST", "sessions":
                return 200, {"id": f"{json.loads(body)['mode']}-1"}
            case "POST", "jobs":
                return self._submit(json.loads(body), instance)
            case "GET", "jobs":
                return self._search(query, instance)
            case _, "jobs", job_id, *action:
                for job in self.jobs:
                    if (job.id, job.instance) == (job_id, instance):
                        return self._on_job(job, *action)
        return 404, {}

    def _submit(self, request, instance):
        self.posts += 1
        accept, code = self.on_submit.popleft() if self.on_submit else (True, 200)
        if not accept:
            return code, {"errors": "Refused."}
        job = Job(
            f"job{len(self.jobs)}", request, self.new_status, self.new_reason, instance=instance
        )
        job.hidden_searches = self.hidden_searches
        self.jobs.append(job)
        return code, {"id": job.id, "backend": request["backend"]} if code == 200 else {}

    def _search(self, query, instance):
        found = []
        for job in self.jobs:
            if job.instance == instance and set(query["tags"]) <= set(job.request["tags"]):
                job.hidden_searches -= 1
                found += [job.describe()] * (job.hidden_searches < 0)
        return 200, {"jobs": found, "count": len(found)}

    def _on_job(self, job, action=None):
        if action is None:
            return 200, job.describe()
        if action == "metrics":
            usage = {"status": self.accounting, "qpu_charge_time_seconds": self.billed(job)}
            return 200, {"usage": usage, "timestamps": {"running": MEASURED_AT}}
        if action == "cancel":
            if job.status in ("Completed", "Failed", "Cancelled"):
                return 409, {}
            job.status = "Cancelled"
            return 200, {}
        if job.status != "Completed":
            return 200, "The log of a failed job."
        if job.result is None:
            job.result = _execute(
                job, np.random.default_rng(int(job.id.removeprefix("job"))), self.fault
            )
        return 200, job.result


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlparse(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = url.path.removeprefix("/experimental")
        with self.server.lock:
            try:
                query, instance = parse_qs(url.query), self.headers.get("Service-CRN")
                code, reply = self.server.answer(self.command, path, query, body, instance)
            except Exception:  # Hanging up would make the client retry for minutes.
                code, reply = 400, traceback.format_exc()
        if code is None:
            return
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *arguments):
        pass


def _snapshot(name, attribute):
    kind = SNAPSHOTS[name]
    return json.loads(Path(kind.dirname, getattr(kind, attribute)).read_text())


def _execute(job, rng, fault):
    program, data = job.program, []
    for item in program.items:
        circuit = item.circuit.copy_empty_like()
        for entry in item.circuit.data:
            if entry.name == "reset_2":
                circuit.reset(entry.qubits)
            elif entry.name not in ("delay", "barrier"):
                circuit.append(entry)
        if hasattr(item, "samplex"):
            item.samplex.finalize()
            arrays = broadcast_sample(item.samplex, item.samplex_arguments, item.shape, rng)
            values = arrays.pop("parameter_values")
        else:
            arrays, values = {}, item.circuit_arguments
        options = {"backend_options": {"method": "density_matrix"}}
        sampler = SamplerV2(seed=int(rng.integers(2**31)), options=options)
        bits = sampler.run([(fault(circuit), values)], shots=program.shots).result()[0].data
        arrays |= {name: array.to_bool_array(order="little") for name, array in bits.items()}
        results = {k: CompressedTensorModel.from_numpy(v).model_dump() for k, v in arrays.items()}
        data.append({"results": results, "metadata": {}})
    sent = job.request["params"]["quantum_program"]
    return {
        "schema_version": "v2.0",
        "data": data,
        "metadata": {"chunk_timing": [{"start": MEASURED_AT, "stop": MEASURED_AT, "parts": []}]},
        "passthrough_data": sent["passthrough_data"],
        "semantic_role": sent["semantic_role"],
    }
