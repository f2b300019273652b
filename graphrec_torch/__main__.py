"""`python -m graphrec_torch`."""

import sys

if __name__ == "__main__":  # a cluster's spawned workers import this module too
    from graphrec_torch.cli.main import main

    sys.exit(main(sys.argv[1:]))
