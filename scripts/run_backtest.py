"""The same command as `banknifty run`."""

import sys

from app.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
