import sys

from redfirst.cli import main

sys.exit(main())
