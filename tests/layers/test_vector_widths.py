"""The kernels are compiled for each width of vector unit, and the other tests see only this processor's widest."""

import os

import pytest
from support import REPOSITORY, run_python

from tfcurva.kernels import _engine

CHILD = """
import sys, pytest
from tfcurva.kernels import _engine
assert _engine.VECTOR_BITS == int(sys.argv[1])
sys.exit(pytest.main(["--numprocesses=0", "-p", "no:cacheprovider", "-k", "fused_layer or documented", *sys.argv[2:]]))
"""


@pytest.mark.parametrize("bits", [128, 256])
@pytest.mark.slow
def test_narrower_units_give_the_references_values_too(bits):
    if bits >= _engine.VECTOR_BITS:
        pytest.skip(f"this processor has no unit wider than {bits} bits")
    files = ["tests/layers/test_dense.py", "tests/prepare/test_rounding.py"]
    result = run_python(
        "-c", CHILD, bits, *files, env={**os.environ, "TFCURVA_VECTOR_BITS": str(bits)}, cwd=REPOSITORY, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
