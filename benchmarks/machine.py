"""What the benchmarks need to know about the machine: fio's rates, and this process's own disk traffic."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path


def fio(file: Path, *options: str) -> dict:
    """Runs one fio job with io_uring and O_DIRECT, and returns its report."""
    if shutil.which("fio") is None:
        raise SystemExit("This benchmark compares with fio. Install it, for example with `apt-get install fio`.")
    common = ["--name=job", f"--filename={file}", "--ioengine=io_uring", "--direct=1", "--output-format=json"]
    return json.loads(subprocess.run(["fio", *common, *options], capture_output=True, check=True).stdout)["jobs"][0]


def process_io(counter: str) -> int:
    """`read_bytes` or `write_bytes`: what this process has moved to or from a device."""
    return int(re.findall(rf"^{counter}: (\d+)", Path("/proc/self/io").read_text(), re.MULTILINE)[0])


def describe() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[0] if model else 'an unnamed processor'}"


def require_planetoid(root: str | Path, name: str) -> None:
    if len(list(Path(root).glob(f"ind.{name}.*"))) < 8:
        raise SystemExit(f"{root} does not hold {name}, and benchmarks download nothing.")
