"""Reaching the IBM service, and turning its errors into plain ones without the token."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2

from qelm_qiskit.runners.internals import usage_of
from qelm_qiskit.support.checks import check_type

ANSWER_SECONDS = 120.0

_T = TypeVar("_T")


def open_service(service: Any = None) -> Any:
    """Return the caller's `QiskitRuntimeService`, or that of a saved account, by name if given."""
    from qiskit_ibm_runtime import QiskitRuntimeService
    from qiskit_ibm_runtime.accounts import AccountNotFoundError

    if service is not None and not isinstance(service, str):
        return check_type("service", service, QiskitRuntimeService)
    try:
        return QiskitRuntimeService(name=service)
    except AccountNotFoundError:
        # The name is not repeated, in case somebody passed a token for it.
        raise ValueError(
            f"No IBM Quantum account is saved{' under that name' if service else ''}. Create an "
            "API key at https://quantum.cloud.ibm.com and save it once, in Python:\n"
            "  from qiskit_ibm_runtime import QiskitRuntimeService\n"
            '  QiskitRuntimeService.save_account(token="<API key>", instance="<instance CRN>")'
        ) from None
    except (QiskitError, OSError) as error:
        raise ConnectionError(
            f"Could not open the saved IBM Quantum account. Is the network up? {error}"
        ) from None


def open_device(service: Any, name: str, **settings: Any) -> BackendV2:
    """Return one of the account's devices."""
    from qiskit.providers.exceptions import QiskitBackendNotFoundError

    with plain_errors(service):
        try:
            return service.backend(name, **settings)
        except QiskitBackendNotFoundError:
            names = ", ".join(device.name for device in service.backends()) or "none"
    raise ValueError(f"backend must be one of the account's devices ({names}), got {name!r}.")


def remaining_seconds(device: BackendV2) -> float | None:
    """Return the device time that a device's instance has left, or None if IBM gives no limit.

    An allocation is no limit: it only sets the priority in the queue.
    """
    usage = ask(device.service, lambda: usage_of(device))
    if usage.get("usage_limit_reached"):
        return 0.0
    if (limit := usage.get("usage_limit_seconds")) is None:
        return None
    return max(float(limit) - float(usage.get("usage_consumed_seconds") or 0), 0.0)


def without_token(text: object, service: Any) -> str:
    """Return text from the service in a form that is safe to store and to show."""
    token = service.active_account().get("token")
    return str(text).replace(token, "<token>") if token else str(text)


@contextmanager
def plain_errors(service: Any) -> Iterator[None]:
    """Raise `PermissionError` or `ConnectionError` in place of the client's many errors."""
    from qiskit_ibm_runtime.exceptions import IBMNotAuthorizedError

    try:
        yield
    except IBMNotAuthorizedError as error:
        raise PermissionError(f"IBM refused the account: {without_token(error, service)}") from None
    except (QiskitError, OSError) as error:
        raise ConnectionError(without_token(error, service)) from None


def ask(service: Any, question: Callable[[], _T], seconds: float = 0) -> _T:
    """Make a request. The client would wait for ever on a link that died in a sleep.

    Args:
        service: The service that is asked.
        question: Makes the request.
        seconds: How long it may take, if that is longer than for a small request.
    """
    seconds = max(seconds, ANSWER_SECONDS)
    answer: Future[_T] = Future()

    def work() -> None:
        try:
            answer.set_result(question())
        except Exception as error:
            answer.set_exception(error)

    # An executor's thread would keep the interpreter from exiting.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(seconds)
    if not answer.done():
        raise ConnectionError(f"IBM did not answer within {seconds:.0f} s.")
    with plain_errors(service):
        return answer.result()
