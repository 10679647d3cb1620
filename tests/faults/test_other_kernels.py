"""The core under stand-ins for kernels other than this machine's."""

import subprocess
from pathlib import Path

from support import REPOSITORY, write_text

KERNELS = REPOSITORY / "tfcurva" / "kernels"
COMPILE = ["c++", "-std=c++20", f"-I{KERNELS}"]


def test_memory_is_given_back_where_pages_are_64_kib(tmp_path):
    program, core = Path(__file__).with_name("large_pages.cc"), [f"-L{KERNELS}", f"-Wl,-rpath,{KERNELS}"]
    subprocess.run([*COMPILE, program, *core, "-ltfcurva_core", "-o", tmp_path / "run"], check=True)
    assert subprocess.check_output([tmp_path / "run"], text=True).split() == [str(64 << 10), str(192 << 10)]


def test_the_rings_compile_against_headers_from_before_io_uring(tmp_path):
    (tmp_path / "linux").mkdir()
    (tmp_path / "sys").mkdir()
    write_text(tmp_path / "linux" / "io_uring.h", "#error It came in Linux 5.1.\n")
    without_calls = "#include_next <sys/syscall.h>\n#undef __NR_io_uring_setup\n#undef __NR_io_uring_enter\n"
    write_text(tmp_path / "sys" / "syscall.h", without_calls)
    subprocess.run([*COMPILE, f"-I{tmp_path}", "-fsyntax-only", KERNELS / "core/io/uring_queue.cc"], check=True)
