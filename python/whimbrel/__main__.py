"""The `whimbrel` command, which is the program that lies beside this file."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "whimbrel"), ["whimbrel", *sys.argv[1:]])


if __name__ == "__main__":
    main()
