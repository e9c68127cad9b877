"""The PTX tracer against what a GPU did with the same launches, as measure.py stored it."""

import functools
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import memcourse
from tests.counter_cases import counters
from tests.tracer.ptx import outputs
from tests.tracer.ptx.launches import LAUNCHES, UNDEFINED
from tests.tracer.ptx.measure import METRICS
from tests.tracer.ptx.other_languages import OTHERS
from tests.tracer.ptx.random_kernels import RANDOM

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
EVERY = {launch.name: launch for launch in LAUNCHES + RANDOM + OTHERS}
NEGATES = "random, integers 1"
COMPILERS = {"numba": "numba_cuda", "cupyx": "cupyx.jit", "triton": "triton"}


@pytest.fixture(scope="module")
def hardware():
    path = Path(__file__).parents[2] / "data" / "ptx-hardware.json"
    return json.loads(path.read_text())["launches"]


@functools.cache
def traced(name):
    return run_in_tracer(EVERY[name])


def run_in_tracer(launch):
    if launch.file in COMPILERS:
        pytest.importorskip(COMPILERS[launch.file])
        kernel = launch.function()
    else:
        kernel = memcourse.cuda_kernel(launch.source, launch.kernel, symbols=launch.symbols())
    # The GPU got each array in an allocation of its own.
    arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in launch.arguments()]
    where = launch.grid, launch.block
    t = memcourse.trace(kernel, *where, arguments, shared_mem=launch.shared_mem, faults="collect")
    return SimpleNamespace(arguments=arguments, faults=t.faults, counts=counters(t, METRICS))


def miscounted(names, hardware, prefix):
    """The launches with a count that differs, each with the traced and the measured numbers."""
    found = {}
    for name in names:
        for metric, measured in hardware[name]["counts"].items():
            if metric.startswith(prefix) and traced(name).counts[metric] != measured:
                found.setdefault(name, {})[metric] = traced(name).counts[metric], measured
    return found


def test_the_measurements_are_of_these_launches(hardware):
    stored = {name: entry["digest"] for name, entry in hardware.items()}
    assert stored == {name: launch.digest() for name, launch in EVERY.items()}, "run measure.py"


@pytest.mark.parametrize(
    "name", [n for n in EVERY if EVERY[n].values != UNDEFINED and n != NEGATES]
)
def test_values_equal_the_gpus(name, hardware):
    assert not outputs.differences(EVERY[name], traced(name).arguments, hardware[name]["outputs"])


def test_the_gpu_differs_from_cpp_only_where_it_negates_the_lowest_short(hardware):
    """C++ and PTX wrap -(-32768) to -32768. The GPU's code kept +32768, in a wider register."""
    got, rows = traced(NEGATES).arguments[3], hardware[NEGATES]["outputs"]["3"]["rows"]
    negated = got[4].view(np.int64)
    assert outputs.hash_of(np.where(negated == -32768, 32768, negated), 6) == rows[4]
    computed_from_it = {7, 8, 20}
    assert {k for k, row in enumerate(got) if outputs.hash_of(row, 6) != rows[k]} == {
        4,
        *computed_from_it,
    }


@pytest.mark.parametrize("name", [name for name in EVERY if not EVERY[name].racy])
def test_a_correct_kernel_has_no_fault(name):
    assert not traced(name).faults


@pytest.mark.parametrize("name", [name for name in EVERY if EVERY[name].racy])
def test_a_race_is_found(name):
    kinds = {fault.kind for fault in traced(name).faults}
    assert "Race" in kinds
    assert kinds <= {"Race", "Unwritten on-chip memory"}


def test_every_race_that_racecheck_finds_is_found(hardware):
    reported = [launch.name for launch in LAUNCHES + RANDOM if hardware[launch.name]["racecheck"]]
    assert reported
    assert [n for n in reported if all(fault.kind != "Race" for fault in traced(n).faults)] == []


@pytest.mark.parametrize(("space", "share"), [("global", 0.98), ("shared", 0.96)])
def test_counts_equal_nsight_computes(space, share, hardware):
    wrong = miscounted([launch.name for launch in LAUNCHES], hardware, space)
    assert len(wrong) <= (1 - share) * len(LAUNCHES), "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("name", [launch.name for launch in OTHERS])
def test_global_counts_in_other_languages_equal_nsight_computes(name, hardware):
    assert not miscounted([name], hardware, "global")
