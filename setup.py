"""Compiles tfcurva/kernels: one core library, and the two bindings that share it at run time."""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("tfcurva/kernels")
CORE = "tfcurva.kernels.libtfcurva_core"
# Fused multiply-add stays off so that every processor gives the same bits.
COMPILE_FLAGS = ["-std=c++20", "-O3", "-g0", "-DNDEBUG", "-Wall", "-Wextra", "-ffp-contract=off", "-pthread"]
# Matrix products are the exception, as TensorFlow's own are: fusing doubles their speed on many processors.
FUSING_FOLDER, FUSING_FLAGS = KERNELS / "core" / "dense", ["-ffp-contract=fast"]
# Installers build again at each install, in a new temporary folder, so compiled files are kept here.
KEPT_OBJECTS = Path("build/objects")
MAX_JOBS = 8  # A file that includes TensorFlow's headers takes about 1 GB to compile.


def find_tensorflow() -> tuple[Path | None, str]:
    """Returns TensorFlow's folder and version, without the seconds that importing it takes.

    It is absent only under --no-build-isolation. Then the core and its NumPy binding are built alone.
    """
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        return None, "none"
    folder = Path(spec.origin).parent
    (version,) = {
        match[1]
        for path in folder.parent.glob("tensorflow*.dist-info")
        if (match := re.fullmatch(r"tensorflow(?:_cpu)?-(.+)\.dist-info", path.name))
    }
    return folder, version


def library(name: str, folder: str, compile_flags: list[str], link_flags: list[str]) -> Extension:
    return Extension(
        name,
        sources=sorted(str(path) for path in (KERNELS / folder).rglob("*.cc")),
        depends=sorted(str(path) for path in KERNELS.rglob("*.h")),
        include_dirs=[str(KERNELS)],
        extra_compile_args=COMPILE_FLAGS + compile_flags,
        extra_link_args=["-pthread", *link_flags],
        language="c++",
    )


def kept_object(source: str, conditions: list[object], compile_source: Callable[[], str]) -> str:
    """Compiles a file, unless it has been compiled with the same content and under the same conditions."""
    digest = hashlib.sha256(Path(source).read_bytes() + repr(conditions).encode()).hexdigest()
    kept = KEPT_OBJECTS / source / f"{digest}.o"
    if not kept.exists():
        compiled = compile_source()
        shutil.rmtree(kept.parent, ignore_errors=True)
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:  # An interrupted copy must not count.
            os.replace(shutil.copy(compiled, folder), kept)
    return str(kept)


class BuildKernels(build_ext):
    """Compiles the files that changed, in parallel, and links the bindings against the core that lies beside them."""

    def get_ext_filename(self, fullname: str) -> str:
        if CORE.endswith(fullname):
            return os.path.join(*fullname.split(".")) + ".so"
        return super().get_ext_filename(fullname)

    def shared_conditions(self) -> list[object]:
        """All that decides what a file compiles to, but for its own text and flags."""
        command = getattr(self.compiler, "compiler_so_cxx", self.compiler.compiler_so)
        compiler_version = subprocess.run([command[0], "--version"], capture_output=True).stdout
        headers = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(KERNELS.rglob("*.h"))}
        versions = [compiler_version, sys.version, tensorflow_version, pybind11.__version__]
        return [command, self.compiler.macros, self.debug, versions, headers]

    def build_extensions(self) -> None:
        compile_files, shared = self.compiler.compile, self.shared_conditions()

        def compile_one(source: str, extra_postargs: list[str], **options: object) -> str:
            flags = extra_postargs + (FUSING_FLAGS if Path(source).parent == FUSING_FOLDER else [])
            # Other packages' headers lie in a new folder at each install, so their versions stand for them.
            conditions = [*shared, *(flag for flag in flags if not flag.startswith("-isystem"))]
            return kept_object(source, conditions, lambda: compile_files([source], extra_postargs=flags, **options)[0])

        def compile_in_parallel(sources: list[str], **options: object) -> list[str]:
            with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MAX_JOBS)) as pool:
                return list(pool.map(lambda source: compile_one(source, **options), sources))

        self.compiler.compile = compile_in_parallel
        core_folder = os.path.dirname(self.get_ext_fullpath(CORE))
        for extension in self.extensions:
            if extension.name != CORE:
                extension.extra_link_args += [f"-L{core_folder}", "-ltfcurva_core", "-Wl,-rpath,$ORIGIN"]
            self.build_extension(extension)


tensorflow, tensorflow_version = find_tensorflow()
engine_flags = [
    f"-isystem{pybind11.get_include()}",
    "-fvisibility=hidden",
    f"-DTFCURVA_TENSORFLOW_VERSION={tensorflow_version}",
]
libraries = [
    library(CORE, "core", ["-fno-semantic-interposition"], ["-Wl,-soname,libtfcurva_core.so"]),
    library("tfcurva.kernels._engine", "python", engine_flags, []),
]
if tensorflow:
    op_flags = [f"-isystem{tensorflow / 'include'}", "-O2", "-D_GLIBCXX_USE_CXX11_ABI=1", "-DEIGEN_MAX_ALIGN_BYTES=64"]
    op_flags += ["-include", str(KERNELS / "tf" / "absl_options.h")]
    libraries += [
        library("tfcurva.kernels._ops", "tf", op_flags, [f"-L{tensorflow}", "-l:libtensorflow_framework.so.2"])
    ]
setup(cmdclass={"build_ext": BuildKernels}, ext_modules=libraries)
