"""Install conda-forge's Quarto: ``python -m mmreport.publish.download SCRATCH HOME``.

This is a program of its own so that it can be stopped at any moment and needs no share of a notebook's event loop.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler

_REQUIREMENT = "quarto >=1.6,<2"


async def _install(scratch: Path, home: Path) -> None:
    """Build in ``scratch/prefix`` an installation that works once it is moved to `home`."""
    records = await rattler.solve(
        ["conda-forge"],
        [_REQUIREMENT],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, scratch / "prefix", cache_dir=scratch / "packages", alternative_target_prefix=home, show_progress=False
    )


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), Path(sys.argv[2])))
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
    os._exit(0)  # rattler's threads can abort the interpreter as it shuts down, which would read as a failed fetch
