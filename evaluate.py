"""Compare agents in a duplicate tournament. Installed, this is `osprey evaluate`."""

import sys

from agents.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
