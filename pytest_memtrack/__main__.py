"""`python -m pytest_memtrack`, the same as the `memtrack` command."""

import sys

from .cli.main import main

sys.exit(main())
