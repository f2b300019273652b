import os
import shutil
import subprocess
import sys

import numba
from numba.core.caching import IndexDataCacheFile
from numba.experimental import jitclass

from graphrec_torch.kernels.cpu import compiling


def test_other_peoples_generated_functions_still_compile():
    @jitclass([("count", numba.int64)])
    class Counter:
        def __init__(self):
            self.count = 3

    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # has no module, like SymPy's lambdify
    assert numba.njit(namespace["double"])(Counter().count) == 6


def test_the_cache_is_used_until_any_kernel_source_changes(tmp_path):
    shutil.copy(compiling.__file__, tmp_path)
    (tmp_path / "outer.py").write_text(
        "from compiling import kernel\nfrom inner import SIZE\n"
        "@kernel\ndef size():\n    return SIZE\n"
    )

    def run(size):
        (tmp_path / "inner.py").write_text(f"SIZE = {size}\n")
        script = "from outer import size; print(size(), len(size.stats.cache_hits))"
        command, env = [sys.executable, "-B", "-c", script], os.environ | {"NUMBA_CACHE_DIR": ""}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_cache_that_cannot_be_written_is_no_error(monkeypatch, tmp_path):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(IndexDataCacheFile, "save", full)
    assert compiling.kernel(lambda x: x + 1)(1) == 2
