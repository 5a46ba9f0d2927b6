import sys

from oml.cli import main

sys.exit(main())
