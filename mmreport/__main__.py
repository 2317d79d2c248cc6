"""``python -m mmreport`` is the ``mmreport`` command."""

import sys

from mmreport.cli import main

if __name__ == "__main__":
    sys.exit(main())
