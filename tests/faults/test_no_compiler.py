"""A machine on which LLVM or numba does not load, does not compile, or cannot keep its cache."""

import errno
import sys
import warnings

import pytest

import cwsrkit as ck
from tests.faults.apart import apart, in_long_campaigns
from tests.faults.subjects import IS_LONG, bank, digest_at, plain


def refuse(*_, **__):
    raise RuntimeError("no executable memory")


def digests(route):
    models = [bank(3000), ck.models.schelling(8, 40)]
    if IS_LONG:
        gallery = ck.models
        models += [gallery.wolf_sheep(), gallery.flocking(birds=50), gallery.sugarscape(10, 20)]
        models += [gallery.bridge(carts=100), gallery.mod(True, 100)]
    found = [digest_at(model, 15, route) for model in models]
    # First values turn to native code by themselves.
    model = plain()
    found += [digest_at(model, 500 if again else 2, route) for again in (True, False, False, False)]
    return found


def without(broken):
    if broken == "LLVM compiling":
        import llvmlite.binding

        llvmlite.binding.create_lljit_compiler = llvmlite.binding.create_mcjit_compiler = refuse
    else:
        sys.modules[broken] = None
    sys.modules["jax"] = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with pytest.raises(ck.RouteError, match="(?s)backend gate.*route='auto'"):
            digest_at(bank(), 1, "active")
        print(digests("auto"))
    assert 1 <= sum("far more slowly" in str(item.message) for item in caught) <= 3


@pytest.fixture(scope="module")
def expected():
    return str(digests("numpy"))


@pytest.mark.parametrize(
    "broken",
    ["LLVM compiling", *(pytest.param(name, marks=in_long_campaigns) for name in ("llvmlite", "numba"))],
)
def test_auto_carries_on_to_the_same_bits(broken, expected):
    assert expected in apart(without, broken)


def run_with_numba_switched_off():
    with pytest.raises(ck.RouteError, match="NUMBA_DISABLE_JIT"):
        digest_at(plain(), 1, "active")


@in_long_campaigns
def test_the_active_route_is_refused_while_numba_is_switched_off():
    apart(run_with_numba_switched_off, NUMBA_DISABLE_JIT="1")


def doubled(x):
    return 2 * x


@pytest.fixture
def compile_anew(tmp_path, monkeypatch):
    import numba

    from cwsrkit.host_kernels.compiling import cached_jit

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return lambda: cached_jit(doubled)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(suffix, compile_anew, tmp_path):
    assert compile_anew()(2) == 4
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:20])
    assert compile_anew()(3) == 6
    mended = compile_anew()
    assert mended(4) == 8 and mended.stats.cache_hits


def test_a_full_disk_only_keeps_compiled_code_from_being_cached(compile_anew, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", full)
    assert compile_anew()(2) == 4
    assert not list(tmp_path.rglob("*.nbi"))
