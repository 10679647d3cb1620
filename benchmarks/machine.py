"""What the benchmarks need to know about the machine: fio's rates, and this process's own disk traffic."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path


def fio(file: Path, *options: str) -> dict:
    """Runs one fio job with io_uring and O_DIRECT, and returns its report."""
    if shutil.which("fio") is None:
        raise SystemExit("This benchmark compares with fio. Install it, for example with `apt-get install fio`.")
    common = ["--name=job", f"--filename={file}", "--ioengine=io_uring", "--direct=1", "--output-format=json"]
    return json.loads(subprocess.run(["fio", *common, *options], capture_output=True, check=True).stdout)["jobs"][0]


def device_rates(folder: Path) -> dict[str, float]:
    file, job = folder / "fio.bin", ["--size=2G", "--runtime=5", "--time_based"]
    mixed = fio(file, *job, "--rw=rw", "--rwmixread=67", "--bs=1M", "--iodepth=16")
    random = fio(file, *job, "--rw=randread", "--bs=4k", "--iodepth=128")
    file.unlink()
    return {
        "mixed_bytes": mixed["read"]["bw_bytes"] + mixed["write"]["bw_bytes"],
        "random_reads": random["read"]["iops"],
    }


def process_io(counter: str) -> int:
    """`read_bytes` or `write_bytes`: what this process has moved to or from a device."""
    return int(re.findall(rf"^{counter}: (\d+)", Path("/proc/self/io").read_text(), re.MULTILINE)[0])


def describe() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[0] if model else 'an unnamed processor'}"


def require_planetoid(root: str | Path, name: str) -> None:
    if len(list(Path(root).glob(f"ind.{name}.*"))) < 8:
        raise SystemExit(f"{root} does not hold {name}, and benchmarks download nothing.")


def run_tfcurva(*words: object, cwd: Path | None = None) -> tuple[dict, int]:
    """Runs a command in a new process. Returns its result, and the most bytes that it had resident."""
    # A child's ru_maxrss starts from its parent's, so the child reads its own mark.
    code = "from tfcurva.cli.main import main; main(); print(open('/proc/self/status').read())"
    printed = subprocess.check_output([sys.executable, "-c", code, *map(str, words), "--json"], cwd=cwd, text=True)
    return json.loads(printed.splitlines()[0]), 1024 * int(re.findall(r"VmHWM:\s+(\d+)", printed)[0])
