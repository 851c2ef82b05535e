"""Points the IBM client at a loopback server, and refuses every other address."""

import os
import sys

TOKEN = "made-up-token-5f1c9a7e"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/1:2::"
OTHER_INSTANCE = INSTANCE.replace(":2::", ":3::")

_allowed = None  # None while no test of the client is running.


def _guard(event, arguments):
    if _allowed is None:
        return
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
        # A path is the local socket of multiprocessing.
        refused = isinstance(address, tuple) and address[:2] not in _allowed
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        address = arguments[0]
        refused = address != "127.0.0.1"
    else:
        return
    if refused:
        # Not an OSError, which a client would catch and retry.
        raise SystemExit(f"Tests may not reach {address}.")


sys.addaudithook(_guard)


def allow_only(patch, *ports):
    patch.setattr(sys.modules[__name__], "_allowed", {("127.0.0.1", port) for port in ports})


def isolate(patch, port, home):
    """Hide the developer's accounts and proxies, and remove the library's waits."""
    allow_only(patch, port)
    for name in list(os.environ):
        if name.startswith(("QISKIT_IBM", "QISKIT_FUNCTIONS")) or name.lower().endswith("_proxy"):
            patch.delenv(name)
    for name in ("IAM_URL", "GLOBAL_SEARCH_URL", "GLOBAL_CATALOG_URL"):
        patch.setenv(name, f"http://127.0.0.1:{port}")
    (home / "empty.env").touch()
    patch.setenv("IBM_CREDENTIALS_FILE", str(home / "empty.env"))
    patch.setenv("USAGE_DATA_OPT_OUT", "True")
    patch.setattr(
        "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE",
        str(home / "accounts.json"),
    )
    for name in ("uploads.WINDOW_SECONDS", "uploads.SETTLE_SECONDS"):
        patch.setattr(f"qelm_qiskit.hardware.{name}", 0)
    for name in ("collecting.FIRST_POLL_SECONDS", "collecting.LONGEST_POLL_SECONDS"):
        patch.setattr(f"qelm_qiskit.hardware.{name}", 0.001)


def save_account(port):
    from qiskit_ibm_runtime import QiskitRuntimeService

    # The client puts a prefix before the host name unless the URL has this word in it.
    url = f"http://127.0.0.1:{port}/experimental"
    QiskitRuntimeService.save_account(TOKEN, url, INSTANCE, overwrite=True, set_as_default=True)
