"""Sets up each peer in an environment of its own, and runs a script there."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from absl import flags

PEERS = flags.DEFINE_string("peers", ".peers", "Where the peers' environments are, or are to be installed.")
_PACKAGES = {
    "pyg": ["pyg-lib=0.4.0=cpu*", "pytorch_scatter=*=cpu*", "pytorch_geometric"],
    "dgl": ["dgl=2.3.0=py311h1772aec_0", "torchdata<0.8", "pydantic", "pandas", "pyyaml", "pytorch=*=cpu*"],
}
_FROM_PYPI = {
    "kumo": ["kumo-engine[text]==1.0.0", "torch==2.13.0"],
    "implicit": ["implicit==0.7.3"],
    "pecanpy": ["pecanpy==2.0.9", "gensim==4.4.0", "numpy<2"],
}
# With these, glibc keeps large tensors instead of faulting their pages in again. They double some peers' speed.
TUNED_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}
THREADS = len(os.sched_getaffinity(0))


def python_of(environment: str | None) -> str:
    """None is this environment."""
    if environment is None:
        return sys.executable
    folder = Path(PEERS.value, environment).resolve()
    if environment in _FROM_PYPI and not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", *_FROM_PYPI[environment]], check=True, stdout=sys.stderr)
    if not (folder / "bin" / "python").exists():
        if shutil.which("micromamba") is None:
            raise SystemExit("The peers come from conda-forge. Install micromamba, so that they can be set up.")
        create = ["micromamba", "create", "--yes", "--prefix", str(folder), "--channel", "conda-forge", "python=3.11"]
        subprocess.run([*create, *_PACKAGES[environment]], check=True, stdout=sys.stderr)
    return str(folder / "bin" / "python")


def run(environment: str | None, runner: str, job: dict[str, Any], variables: dict[str, str] | None = None) -> Any:
    """Runs `runners/RUNNER.py` on a job, with as many threads as there are cores, and returns what it prints last."""
    script = Path(__file__).parent / "runners" / f"{runner}.py"
    settings = {
        "OMP_NUM_THREADS": str(THREADS),
        "DGLBACKEND": "pytorch",
        "TF_CPP_MIN_LOG_LEVEL": "3",
        **(variables or {}),
    }
    command = [python_of(environment), str(script), json.dumps({**job, "threads": THREADS})]
    result = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{runner} failed with status {result.returncode}:\n{result.stderr[-4000:]}")
    return json.loads(result.stdout.splitlines()[-1])
