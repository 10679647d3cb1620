"""Runs one command as every task of a cluster on this machine. Needs no TensorFlow."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from tfcurva.errors import InputError, check_integer


def run_cluster(command: Sequence[str], *, workers: int = 2, ps: int = 0, evaluator: bool = False) -> None:
    """Starts the tasks, each with its TF_CONFIG, and waits. Only the chief writes to stdout.

    The tasks share the default `memory`, and take a GPU's memory only as they need it.

    Args:
        workers: The processes that compute gradients. With `ps`, a chief comes on top.
        ps: Parameter servers. With none, the workers mirror the weights, and a lost one ends the run.
        evaluator: Adds a task that scores each new checkpoint.
    """
    counts = {"chief": int(ps > 0), "worker": check_integer("workers", workers), "ps": check_integer("ps", ps, 0)}
    jobs = _addresses({**counts, "evaluator": int(evaluator)})
    tasks: dict[tuple[str, int], subprocess.Popen] = {}
    with contextlib.ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():  # So that a plain `kill` ends the tasks too.
            cleanup.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        for role, index in [(job, number) for job in jobs for number in range(len(jobs[job]))]:
            stdout = sys.__stderr__ if tasks else None
            task = cleanup.enter_context(subprocess.Popen(command, env=_environment(jobs, role, index), stdout=stdout))
            cleanup.callback(task.kill)
            tasks[role, index] = task
        awaited = {name: task for name, task in tasks.items() if not ps or name[0] in ("chief", "evaluator")}
        while {task.poll() for task in awaited.values()} != {0}:
            for (role, index), task in awaited.items():
                if task.returncode:
                    raise InputError(
                        f"Task {index} of `{role}` ended with status {task.returncode}, so the rest were stopped."
                    )
            time.sleep(0.1)


def _environment(jobs: dict[str, list[str]], role: str, index: int) -> dict[str, str]:
    # Left to itself, TensorFlow claims all of a GPU's memory at once, and the next task finds none.
    environment = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", **os.environ}
    environment["TF_CONFIG"] = json.dumps({"cluster": jobs, "task": {"type": role, "index": index}})
    return environment


def _addresses(counts: dict[str, int]) -> dict[str, list[str]]:
    with contextlib.ExitStack() as held:

        def free_address() -> str:
            return f"localhost:{held.enter_context(socket.create_server(('localhost', 0))).getsockname()[1]}"

        return {role: [free_address() for _ in range(count)] for role, count in counts.items() if count}


cluster = run_cluster  # Each command is a function of its name.
