"""Start JupyterLab with the extension, from an installed package or from a checkout."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

_CHECKOUT = Path(__file__).parents[2] / "extension" / "jupyter"  # a wheel installs its contents where Jupyter looks


def launch(arguments: Sequence[str]) -> None:
    """Run JupyterLab in this process until it is shut down."""
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # or a user's own python3 kernel, which may lack mmreport, would win
    if _CHECKOUT.is_dir():
        for name in ("JUPYTER_PATH", "JUPYTER_CONFIG_PATH"):
            os.environ[name] = os.pathsep.join(filter(None, [str(_CHECKOUT), os.environ.get(name)]))
    from jupyterlab.labapp import main

    sys.argv[1:] = arguments
    main()
