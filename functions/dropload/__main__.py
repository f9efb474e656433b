"""The `dropload` program."""

import atexit
import gc
import os
import sys


def tune_process() -> None:
    """Shorten start-up. Call this before the imports."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads spin, and no linear algebra is done
    gc.set_threshold(250_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is any worth collecting on the way out


def main() -> None:
    tune_process()
    from dropload import cli
    from dropload.core.logs import own_fault

    try:
        cli.main(prog_name="dropload")
    except Exception as error:
        own_fault(error)  # Python's own traceback ends with the error's text, which could quote a row
        sys.exit(1)


if __name__ == "__main__":
    main()
