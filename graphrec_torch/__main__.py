"""`python -m graphrec_torch`."""

import io
import signal
import sys

if __name__ == "__main__":  # a cluster's spawned workers import this module too
    from graphrec_torch.cli.main import main

    if isinstance(sys.stdout, io.TextIOWrapper):  # titles come in any script, and terminals do not
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding removes a half-written file and stops the workers.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(main(sys.argv[1:]))
