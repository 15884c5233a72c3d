"""Code for an older processor gives the same bits."""

import platform

import pytest

import cwsrkit as ck
from tests.faults.apart import apart, in_long_campaigns
from tests.faults.subjects import IS_LONG, SCALE, bank, digest_at
from tests.random_models.builder import random_model
from tests.random_models.outcome import differences, outcome

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")

# What XLA calls each, and what NumPy must leave out.
PROCESSORS = {
    "x86-64": ("SSE4_2", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"),
    "nehalem": ("SSE4_2", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"),
    "sandybridge": ("AVX", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"),
    "haswell": ("AVX2", "X86_V4 AVX512_ICL AVX512_SPR"),
}


def rounding():
    """The operations for which an old processor has no instruction."""
    m = ck.Model()
    cells = m.micro("cells", 101)
    x, n = cells.field("x", ck.normal(0, 9)), cells.field("n", ck.integers(-99, 99))
    m.always(
        "floats", x.set(ck.floor(x) % 7.5 + ck.round(x) * ck.tanh(x) - ck.log(abs(n) + 1) + ck.max(x) / 9)
    )
    m.always("integers", n.set((n * n + x.astype(int) + ck.poisson(30)) // 7 % 1001 - ck.min(n) % 13))
    return m


def digests(route, has_stages):
    models = [rounding(), ck.models.life(33), ck.models.drought(farms=101, districts=3)]
    if has_stages:
        models += [bank(), ck.models.flocking(birds=99), ck.models.schelling(12, 90), ck.models.wolf_sheep()]
    return [digest_at(model, 20, route) for model in models]


def run_as(processor, routes, has_stages):
    import llvmlite.binding as llvm

    llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: processor, llvm.targets.FeatureMap
    for route in routes:
        print(route, digests(route, has_stages))
    for seed in range(SCALE * has_stages):
        recipe, model = random_model(seed, family="all")
        expected = outcome(recipe, model, "numpy")
        for route in ("simd", "active"):
            assert differences(outcome(recipe, model, route), expected) == []
    machine = ck.native_kernels.compiler.host()._machine
    adding = "define <16 x i32> @f(<16 x i32> %x) {\n%y = add <16 x i32> %x, %x\nret <16 x i32> %y\n}"
    code = machine.emit_assembly(llvm.parse_assembly(adding))
    assert "zmm" not in code and ("vpaddd\t%ymm" in code) == (processor == "haswell")


@pytest.mark.parametrize("processor", ["x86-64", pytest.param("haswell", marks=in_long_campaigns)])
def test_native_code(processor):
    if processor == "haswell" and not _has("avx2"):
        pytest.skip("this processor cannot run it")
    assert f"simd {digests('numpy', False)}" in apart(run_as, processor, ["simd"], False)


def _has(feature):
    import llvmlite.binding as llvm

    return llvm.get_host_cpu_features().get(feature)


@in_long_campaigns
@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_route_and_host_stage(processor, tmp_path):
    if not _has("avx2"):
        pytest.skip("this processor cannot run them all")
    routes, (xla, numpy) = ["numpy", "simd", "threads", "active", "jax"], PROCESSORS[processor]
    output = apart(
        run_as,
        processor,
        routes,
        IS_LONG,
        NUMBA_CPU_NAME=processor,
        NUMBA_CPU_FEATURES="",
        NUMBA_CACHE_DIR=str(tmp_path),
        NPY_DISABLE_CPU_FEATURES=numpy,
        XLA_FLAGS=f"--xla_cpu_max_isa={xla}",
    )
    expected = digests("numpy", True)
    assert [route for route in routes if f"{route} {expected}" not in output] == []
