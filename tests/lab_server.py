"""Start `memcourse lab` on loopback, apart from the user's own Jupyter and its settings."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # every cell is on the page
}


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def lab_server(memcourse, folder, scratch, **environment):
    """Yields the server's address and its token."""
    for name, values in _SETTINGS.items():
        path = scratch / f"config/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    for name in ("config", "data", "runtime"):
        environment[f"JUPYTER_{name.upper()}_DIR"] = str(scratch / name)
    environment["IPYTHONDIR"] = str(scratch / "ipython")
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    options += ["--LabApp.extension_manager=readonly"]  # the default one asks PyPI
    log = scratch / "log"
    with open(log, "wb") as file:
        server = subprocess.Popen(
            [*memcourse, "lab", *options],
            cwd=folder,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
    try:
        deadline = time.monotonic() + 120

        def wait_until(ready):
            while not ready():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text("utf-8")
                time.sleep(0.1)

        wait_until(lambda: b"is running at" in log.read_bytes())
        about = json.loads(next(scratch.glob("runtime/jpserver-*.json")).read_bytes())
        wait_until(lambda: _accepts(about["port"]))  # Jupyter announces itself before it listens
        yield about["url"], about["token"]
    finally:
        with suppress(psutil.Error):
            for process in psutil.Process(server.pid).children(recursive=True):
                process.kill()
        server.kill()
        server.wait()
