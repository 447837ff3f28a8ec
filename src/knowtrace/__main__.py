import sys

from knowtrace.cli.main import main

sys.exit(main())
