"""Runs programs in forks of one process, which has imported what they all need and has read no store.

Each line of its input is the JSON of a folder and of a program's code and arguments. The program runs in that folder.
Its answer is a line with the JSON of the exit status, the output and the errors.
"""

import json
import os
import signal
import sys
import tempfile

import tfcurva

MOST_SECONDS = 180


def serve():
    """Returns only in a fork, with the code that is to run there."""
    for request in sys.stdin:
        folder, code, *arguments = json.loads(request)
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            if (fork := os.fork()) == 0:
                os.dup2(output.fileno(), 1)
                os.dup2(errors.fileno(), 2)
                os.chdir(folder)
                signal.alarm(MOST_SECONDS)
                sys.argv[1:] = arguments
                return code
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            output.seek(0)
            errors.seek(0)
            print(json.dumps([status, output.read(), errors.read()]), flush=True)
    sys.exit()


if __name__ == "__main__":
    for name in ("RingEngine", "numpy_batches", "import_graph", "rewire", "pack", "verify"):
        getattr(tfcurva, name)  # The package imports a name when it is first used.
    exec(serve(), {"__name__": "__main__"})
