import numba
import pytest

from crc_fast._kernels import cache
from crc_fast._kernels.compiler import kernel


def double(x):
    return 2 * x


def compiled_anew():
    function = kernel(double)
    assert function(21) == 42
    return not function.stats.cache_hits


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "crc_fast"


def test_a_change_to_any_source_recompiles(folder, monkeypatch):
    assert compiled_anew()
    assert not compiled_anew()
    monkeypatch.setattr(cache, "source_digest", lambda: "edited")
    assert compiled_anew()


def test_a_cut_file_is_replaced(folder):
    compiled_anew()
    (stored,) = folder.iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    assert compiled_anew()
    assert not compiled_anew()


def test_with_nowhere_to_write_it_compiles_in_memory(folder):
    folder.write_text("a file is in the way")
    assert compiled_anew()
    assert compiled_anew()
