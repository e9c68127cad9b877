"""Module 16's products: in the tracer, in the compiler for each kind of GPU, and on a GPU."""

import functools
import re

import numpy as np
import pytest

from benchmarks import tensor_cores, tensor_forms
from memcourse import CourseError, modelled_gpu
from memcourse.kernels.compilers.cpp import compiling, sources
from memcourse.machine import course, gpu
from memcourse.measuring.keys import key_of
from memcourse.support.m16_tensor_cores import products, steps
from tests.generated import needs_nvrtc

forms = functools.cache(tensor_cores.lecture_forms)
WAVEFRONTS = {"plain tiles": 32, "padded tiles": 4, "swizzled tiles": 4, "two stages": 4}
WAVEFRONTS |= {"more stages": 4, "more stages, for small chips": 4}
EVERY = [*WAVEFRONTS, "the copy engine", "the tuned engine"]


def card(capability, kib):
    return gpu.Card("a card", capability, 40, 1 << 34, 1 << 22, kib << 10)


def require_no_spill(log):
    assert "0 bytes stack frame, 0 bytes spill stores" in re.sub(r"\d+0 bytes", "", log), log
    assert "Performance Loss" not in log, log  # as when each `wgmma` waits for the one before it


@needs_nvrtc
@pytest.mark.slow
@pytest.mark.parametrize("name", WAVEFRONTS)
def test_a_portable_step_is_right_and_wastes_only_what_the_lecture_says(name):
    form = forms()[name]
    for shape in (*form.tile, 64), (2 * form.tile[0], 2 * form.tile[1], 320):
        found = steps.traced(form, shape)
        loads = steps.fragment_loads(found)
        assert loads.requests == np.prod(shape) // 8192 + 8 * ("more" in name) * found.threads // 32
        assert loads.wavefronts_per_request == WAVEFRONTS[name]
        assert found.counts().excess == loads.conflicts == loads.wavefronts - 4 * loads.requests


@needs_nvrtc
@pytest.mark.slow
@pytest.mark.parametrize("settings", [(128, 128, 2, 2), (256, 128, 3, 2)], ids=str)
def test_other_tuned_forms_are_right_where_a_band_is_not_full(settings):
    form = products.tuned(*settings)
    assert not steps.traced(form, (3 * form.tile[0], 2 * form.tile[1], 192)).advice


@needs_nvrtc
@pytest.mark.slow
def test_the_instruction_of_a_t4_gives_the_same_product():
    form = forms()["swizzled tiles"]
    files = tuple((name, text.replace(">= 800", ">= 9999")) for name, text in form.files)
    arrays = steps.matrices(np, 128, 128, 64)
    k, *launch = products.portable_launch(form._replace(files=files), *arrays)
    k(*launch)
    assert "m16n8k8" in k.ptx and "m16n8k16" not in k.ptx
    steps.require_product(np, *arrays)


@needs_nvrtc
@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "kind"), [("__pipeline_wait_prior(0);", "Unfinished copy"), ("__syncthreads();", "")]
)
def test_two_stages_need_both_the_wait_and_the_barrier(line, kind):
    source = forms()["two stages"].files[0][1].replace(line, "")
    with pytest.raises(CourseError, match=kind or "Race"):
        steps.traced(products.written(source, products.SWIZZLE, stages=2))


@needs_nvrtc
@pytest.mark.slow
@pytest.mark.parametrize("name", WAVEFRONTS)
@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)], ids=str)
def test_a_portable_step_compiles_with_no_spill_where_it_is_allowed(name, capability):
    form = forms()[name]
    if products.why_not(form, card(capability, 227)):
        assert capability == (7, 5) and "stages" in name
        return
    source = sources.CppSource("product", form.files, (*form.options, "--ptxas-options=-v"))
    require_no_spill(compiling.build(source, "sm_{}{}".format(*capability)).log)


@needs_nvrtc
@pytest.mark.slow
def test_every_form_for_hopper_compiles_with_no_spill_and_fits():
    for settings in [products.TUNED_ENGINE, *tensor_forms.FORMS["engine"]]:
        form = products.engine(**settings)
        assert not products.why_not(form, card((9, 0), 227))
        require_no_spill(products.for_hopper(form, "--ptxas-options=-v").log)


@pytest.mark.parametrize(
    ("capability", "kib", "runs"),
    [
        ((7, 0), 96, []),
        ((7, 5), 64, EVERY[:3]),
        ((8, 9), 99, [*EVERY[:4], EVERY[5]]),
        ((9, 0), 227, EVERY),
        ((10, 0), 227, EVERY[:6]),
    ],
)
def test_a_gpu_runs_the_steps_whose_needs_it_meets(capability, kib, runs):
    chosen = forms() | {"more stages": products.tuned(rows=128, cols=256, stages=4, band=8)}
    assert [n for n, f in chosen.items() if not products.why_not(f, card(capability, kib))] == runs


def test_a_t4_says_why_it_skips_a_step():
    with modelled_gpu(device="T4"):
        said = (ladder := steps.Ladder()).add("the engine", products.engine()).markdown
    assert "skips this step, because it needs Hopper's `wgmma`" in said and "has 7.5" in said
    assert not ladder.tables and "skips every step" in repr(ladder.plot())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda A, B, C: (A[:64], B, C[:64]), "M is 64, and this step takes multiples of 128"),
        (lambda A, B, C: (A, B[:128], C[:, :128].copy()), "N is 128, .* multiples of 256"),
        (lambda A, B, C: (A[:, :32].copy(), B[:, :32].copy(), C), "K is 32"),
        (lambda A, B, C: (A[:0], B, C[:0]), "M is 0"),
        (lambda A, B, C: (A, B.T.copy(), C), "cannot be `A @ B.T`"),
        (lambda A, B, C: (A, np.asfortranarray(B), C), "`B` is not a `float16` matrix in C order"),
        (lambda A, B, C: (A, B, C.astype(np.float32)), "`C` is not a `float16`"),
        (lambda A, B, C: (B.ravel()[1:8193].reshape(A.shape), B, C), "multiple of 16 bytes"),
    ],
)
def test_arrays_that_a_step_cannot_take_are_refused(change, message):
    with pytest.raises(CourseError, match=message):
        products.sizes_of(products.engine(), *change(*steps.matrices(np, 128, 256, 64)))


def test_the_check_of_a_product_finds_an_unwritten_result_and_a_missing_chunk():
    A, B, C = steps.matrices(np, 16, 16, 8192)
    right, short = (A[:, k:].astype(float) @ B[:, k:].astype(float).T for k in (0, 8))
    steps.require_product(np, A, B, right.astype(np.float16))
    for wrong in C, short:
        with pytest.raises(AssertionError):
            steps.require_product(np, A, B, wrong)


def test_persistent_blocks_all_run_at_once_and_take_equally_many_tiles():
    form = products.engine(persistent=True)
    assert [products.blocks_for(form, n, n, 132) for n in (256, 2048, 4096)] == [2, 128, 128]
    assert products.blocks_for(products.engine(), 4096, 4096, 132) == 512


def test_a_recording_depends_on_the_helpers_code_and_not_on_their_comments():
    def key(old, new):
        files = tuple((name, text.replace(old, new)) for name, text in products.engine().files)
        form = products.without_comments(products.engine()._replace(files=files))
        return key_of(steps.timed.__wrapped__, {"form": form})

    assert key("", "") == key("slow to read", "slow") != key("tries % 64", "tries % 32")


def test_the_benchmark_has_the_lectures_layouts():
    lecture = (course.shipped() / "modules/16_tensor_cores.ipynb").read_text(encoding="utf-8")
    for name in EVERY[:3]:
        place = forms()[name].options[0].removeprefix("-DPLACE=")
        assert f'"{name}", products.written(one_stage, place="{place}"' in lecture.replace("\\", "")


@pytest.mark.slow
def test_the_sweep_goes_on_after_a_form_that_fails(monkeypatch):
    monkeypatch.setitem(tensor_forms.FORMS, "{n}", [{}, {"n": 1}])
    (_, failure), (_, result) = tensor_forms.tried("{n}", str.format_map)
    assert isinstance(failure, KeyError) and result == "1"


@pytest.mark.gpu
@pytest.mark.parametrize("name", EVERY)
def test_a_step_is_right_on_the_gpu(name):
    import cupy

    if reason := products.why_not(forms()[name], gpu.device()):
        pytest.skip(reason)
    tensor_cores.verify(cupy, forms()[name])
