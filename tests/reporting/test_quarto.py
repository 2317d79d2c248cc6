import os
import socket
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mmreport as mm
from mmreport.publish.quarto import find_quarto

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache only on Linux")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, with a space in its path, on a machine that has no Quarto."""
    if Path(sysconfig.get_path("scripts"), "quarto").exists():
        pytest.skip("the quarto extra is installed")
    folders = [folder for folder in os.get_exec_path() if not Path(folder, "quarto").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    return tmp_path / "my cache" / "mmreport"


def test_an_installed_quarto_is_preferred(cache, tmp_path, monkeypatch):
    (tmp_path / "quarto").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert find_quarto().program == tmp_path / "quarto"
    assert not cache.exists()


def test_two_fetches_at_once_leave_one_working_copy(cache, tmp_path, capsys):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: find_quarto(), range(2))
    assert first == second == find_quarto()
    assert capsys.readouterr().err.count("Fetching") == 2
    assert [path.name for path in cache.iterdir()] == ["quarto"]
    (tmp_path / "page.qmd").write_text("Hello")
    succeeded, printed = first.run("render", "page.qmd", folder=tmp_path, variables={})
    assert succeeded, printed


def test_being_offline_names_the_remedy_and_leaves_nothing(cache, monkeypatch):
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))  # ours, and not listening, so every connection is refused
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead_proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(mm.RenderError, match=r"Connect to the internet.*or install Quarto"):
            find_quarto()
    assert not list(cache.iterdir())
