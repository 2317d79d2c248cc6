"""The ``mmreport`` command.

To add a subcommand, write a function that takes the parsed arguments in `models` or `pages`, and give it a parser in
`arguments`. Heavy modules are imported inside those functions, so that ``--help`` answers at once.
"""

import os
import sys
from collections.abc import Sequence

from mmreport.cli.arguments import make_parser
from mmreport.cli.terminal import prepare_process, tell
from mmreport.errors import DataError, ModelError, RenderError

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    prepare_process()
    try:
        options = make_parser().parse_args(arguments)
        options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _interrupted()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains again
        return _PIPE_CLOSED
    except (DataError, ModelError, RenderError, OSError) as error:
        tell(f"error: {error}")
        return 1
    except Exception as error:
        if os.environ.get("MMREPORT_DEBUG"):
            raise
        tell(f"internal error: {error!r}. Set MMREPORT_DEBUG=1 to see where it arose.")
        return 1
    return 0


def _interrupted() -> int:
    from mmreport.core.threads import kernel_is_running

    tell("interrupted")
    if kernel_is_running():
        sys.stderr.flush()
        os._exit(_INTERRUPTED)
    return _INTERRUPTED
