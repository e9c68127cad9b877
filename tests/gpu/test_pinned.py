"""Module 06's own code on a real GPU: its values, and the pinned memory that it holds."""

import weakref

import numpy as np
import pytest

from benchmarks.common import lesson
from memcourse import experiment
from memcourse.machine import gpu
from memcourse.measuring.pinned import LIMIT_BYTES, pinned_budget
from tests.answers import m06

pytestmark = pytest.mark.gpu


def module(*cells):
    return lesson("06", *(f"show-{cell}" for cell in cells))


@pytest.fixture
def pinned_bytes():
    """A list of the bytes pinned after each allocation or release."""
    import cupy

    history = [0]

    def allocate(size):
        memory = cupy.cuda.PinnedMemory(size)
        history.append(history[-1] + size)
        weakref.finalize(memory, lambda: history.append(history[-1] - size))
        return cupy.cuda.PinnedMemoryPointer(memory, 0)

    with pytest.MonkeyPatch.context() as patch:
        pool, usual = cupy.cuda.PinnedMemoryPool(allocate), cupy.get_default_pinned_memory_pool()
        patch.setattr(cupy, "get_default_pinned_memory_pool", lambda: pool)
        cupy.cuda.set_pinned_memory_allocator(pool.malloc)
        yield history
        cupy.cuda.set_pinned_memory_allocator(usual.malloc)


@pytest.mark.parametrize("chunks", [1, 8])
def test_the_lectures_pipeline_computes_every_chunk(chunks):
    names = module("plan", "queue", "run", "work", "job")
    arrays, _ = names["job"](16 << 20)
    arrays["data"][:] = np.arange(len(arrays["data"]))
    names["run"](names["pipeline"](chunks), arrays, 7)
    np.testing.assert_array_equal(arrays["result"], arrays["data"] + 7)


@pytest.mark.parametrize("chunks", [1, 8, 256])
def test_a_graph_runs_nothing_until_launched_and_reads_fresh_data_each_time(chunks):
    names = module("plan", "queue", "work", "job", "as-graph")
    arrays, _ = names["job"](16 << 20)
    graph = names["as_graph"](names["pipeline"](chunks), arrays, 7)
    gpu.fence()
    assert not arrays["result"].any()
    for seed in range(2):
        arrays["data"][:] = np.random.default_rng(seed).integers(1000, size=len(arrays["data"]))
        graph.launch()
        gpu.fence()
        np.testing.assert_array_equal(arrays["result"], arrays["data"] + 7)


def test_the_timeline_has_each_chunks_stages_in_order():
    names = module("plan", "queue", "work", "job", "timeline")
    rows = list(names["timeline"](names["pipeline"](8), *names["job"](16 << 20)))
    assert [row["kind"] for row in rows] == ["upload", "kernel", "download"] * 8
    for first in range(0, len(rows), 3):
        edges = [row[edge] for row in rows[first : first + 3] for edge in ("start", "end")]
        assert edges == sorted(edges) and edges[0] < edges[-1]


def test_the_exercises_loop_runs_any_right_list():
    names = lesson("06", "show-double-buffered", "show-real-streams", folder="solutions")
    for plan in (names["double_buffered"], m06.waits_only_for_uploads):
        assert names["on_real_streams"](plan).startswith("0 of ")
    assert not names["on_real_streams"](m06.never_fills_the_stage).startswith("0 of ")


def test_a_kernel_filters_straight_into_host_memory():
    import cupy
    import cupyx

    names = module("mapped", "filter", "filtered")
    speed, host = np.random.default_rng(0).random(100_003), cupyx.zeros_pinned(100_003)
    count = cupy.zeros(1, np.int32)
    kept = names["filtered"](cupy.asarray(speed), 0.9, count, names["mapped"](host))
    np.testing.assert_array_equal(np.sort(host[:kept]), np.sort(speed[speed > 0.9]))


def test_demos_stay_within_the_limit_and_release_it(pinned_bytes, monkeypatch):
    monkeypatch.delenv("MEMCOURSE_MEMORY_MB")
    names = module("copy-sweep", "six-calls")
    for demo in ("copy_sweep", "six_calls"):
        assert len(names[demo]())
        assert pinned_bytes[-1] == 0
    assert 0 < max(pinned_bytes) <= LIMIT_BYTES


def test_a_refused_allocation_is_explained_and_the_next_demo_runs():
    import cupy
    import cupyx

    def refuse(size):
        raise cupy.cuda.runtime.CUDARuntimeError(2)

    @experiment
    def pins():
        with pinned_budget():
            yield dict(total=cupyx.zeros_pinned(8).sum())

    cupy.cuda.set_pinned_memory_allocator(refuse)
    try:
        assert "could not be pinned" in pins().reason
    finally:
        cupy.cuda.set_pinned_memory_allocator(cupy.get_default_pinned_memory_pool().malloc)
    assert list(pins().total) == [0]
    gpu.release()
