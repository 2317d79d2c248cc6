"""Find Quarto, or fetch it once."""

import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from mmreport.errors import RenderError
from mmreport.publish.process import run

_WINDOWS = sys.platform == "win32"


@dataclass(frozen=True)
class Quarto:
    """A Quarto program and the environment variables that it needs."""

    program: Path
    variables: dict[str, str] = field(default_factory=dict)

    def run(
        self, *arguments: str, folder: Path, variables: dict[str, str], watch: Callable[[str], None] | None = None
    ) -> tuple[bool, str]:
        """Run Quarto with this Python as its kernel, and return whether it succeeded and what it printed."""
        python = {"QUARTO_PYTHON": sys.executable, "JUPYTER_PREFER_ENV_PATH": "1", "PYTHONUTF8": "1", "NO_COLOR": "1"}
        environment = {**os.environ, **self.variables, **python, **variables}
        try:
            return run([self.program, *arguments], folder=folder, environment=environment, watch=watch)
        except OSError as error:
            raise RenderError(f"Quarto at {self.program} could not be started: {error.strerror}.") from None


def find_quarto() -> Quarto:
    """Return the Quarto on the PATH or beside this Python; failing that our own copy, fetched on first use."""
    if installed := shutil.which("quarto") or shutil.which("quarto", path=sysconfig.get_path("scripts")):
        return Quarto(Path(installed).absolute())
    home = platformdirs.user_cache_path("mmreport", appauthor=False) / "quarto"
    if not home.exists():
        _fetch(home)
    return _unactivated(home)


def _fetch(home: Path) -> None:
    """Install beside `home` and rename, so that `home` is either whole or absent."""
    print(f"Quarto is not installed. Fetching it from conda-forge (about 120 MB, once) into {home}", file=sys.stderr)
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="fetching-", dir=home.parent, ignore_cleanup_errors=True) as scratch:
            succeeded, printed = run([sys.executable, "-P", "-m", "mmreport.publish.download", scratch, home])
            if not succeeded:
                raise _not_fetched(printed.strip().partition("\n")[0], "Connect to the internet")
            Path(scratch, "prefix").rename(home)
    except OSError as error:
        if not home.exists():  # otherwise another process finished first, and its copy serves
            raise _not_fetched(str(error), f"Make sure that {home.parent} can be written to") from None


def _not_fetched(cause: str, remedy: str) -> RenderError:
    return RenderError(
        f"Quarto is needed to render pages, and could not be fetched ({cause}). "
        f"{remedy} and try again, or install Quarto yourself so that `quarto` is on the PATH."
    )


def _unactivated(home: Path) -> Quarto:
    """Point conda-forge's Quarto at its tools; its own activation scripts break on paths with spaces."""
    root = home / "Library" if _WINDOWS else home
    library = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
    places = {
        "QUARTO_DENO": "bin/deno",
        "QUARTO_DENO_DOM": f"lib/deno_dom.{library}",
        "QUARTO_PANDOC": "bin/pandoc",
        "QUARTO_ESBUILD": "bin/esbuild",
        "QUARTO_TYPST": "bin/typst",
        "QUARTO_DART_SASS": "bin/sass.bat" if _WINDOWS else "bin/sass",
        "QUARTO_SHARE_PATH": "share/quarto",
    }
    program = root / "bin" / ("quarto.cmd" if _WINDOWS else "quarto")
    return Quarto(program, {name: str(root / place) for name, place in places.items()})
