"""A real JupyterLab, started by `mmreport lab` under a base URL, with nothing of the user's own settings."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

PATIENCE = 240  # seconds; a busy machine may also have to compile the kernels and fetch Quarto
_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--ServerApp.base_url=/team/",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LanguageServerManager.autodetect=False",
]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.05)
    return found


@dataclass
class Served:
    root: Path
    url: str
    token: str
    process: subprocess.Popen

    def ask(self, method, route, body=None, *, authenticated=True):
        """Return the status and the JSON of a response."""
        headers = {"Authorization": f"token {self.token}"} if authenticated else {}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + route, data, headers, method=method)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            text = response.read()
        return response.status, json.loads(text) if text.startswith((b"{", b"[")) else None

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def processor_seconds(self):
        return sum(sum(each.cpu_times()[:2]) for each in [psutil.Process(self.process.pid), *self.family()])

    def answers(self):
        assert self.process.poll() is None, (self.root.parent / "log").read_text()
        try:
            return self.ask("GET", "api/status")[0] == 200
        except OSError:
            return False


@contextmanager
def serving(home, python=sys.executable):
    (root := home / "root").mkdir()
    (quiet := home / "settings/@jupyterlab/apputils-extension").mkdir(parents=True)
    (quiet / "notification.jupyterlab-settings").write_text('{"fetchNews": "false", "checkForUpdates": false}')
    (documents := quiet.with_name("docmanager-extension")).mkdir()  # on a slow run, Lab itself would save a notebook
    (documents / "plugin.jupyterlab-settings").write_text('{"autosave": false}')
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR"]
    variables = {name: str(home / name.lower()) for name in folders}
    variables |= {"JUPYTERLAB_SETTINGS_DIR": str(home / "settings"), "JUPYTER_TOKEN": secrets.token_hex()}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [python, "-m", "mmreport", "lab", root, f"--port={port}", "--port-retries=0", *_OPTIONS]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=root, env=os.environ | variables, stdout=log, stderr=log)
    try:
        served = Served(root, f"http://127.0.0.1:{port}/team/", variables["JUPYTER_TOKEN"], process)
        until(served.answers)
        yield served
    finally:
        process.terminate()
        process.wait(PATIENCE)
