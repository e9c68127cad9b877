"""Seeded property tests: generated kernels agree across back ends; races match a brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memcourse import (
    KernelError,
    blockDim,
    blockIdx,
    parallel_for,
    syncthreads,
    threadIdx,
    trace,
    trace_for,
)
from memcourse.language.source import define
from tests import generated

seeded = settings(derandomize=True, deadline=None, database=None)
integers = st.recursive(
    st.sampled_from(["i", "n", "k", "whole[i]", "whole[(i * 7) % 40]", "3", "-2", "(x > 0)"]),
    lambda part: st.one_of(
        st.builds("({} {} {})".format, part, st.sampled_from("+-*&|^"), part),
        st.builds("({} {} (abs({}) % 9 - 10))".format, part, st.sampled_from(["//", "%"]), part),
        st.builds("({} {})".format, part, st.sampled_from(["// 4", "% 8", "% 5", ">> 1"])),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), part, part),
        st.builds("({} if {} < {} else {})".format, part, part, part, part),
    ),
    max_leaves=5,
)
reals = st.recursive(
    st.one_of(st.sampled_from(["x", "real[i]", "0.1", "np.float32(0.3)"]), integers),
    lambda part: st.one_of(
        st.builds("({} {} {})".format, part, st.sampled_from("+-*"), part),
        st.builds("({} / (1 + abs({})))".format, part, part),
    ),
    max_leaves=4,
)
jumps = st.sampled_from(["break", "continue", "return", "pass"])
TEMPLATE = """def body(i, whole, real, out):
    n, k, x = 1, 0, real[i]
    for k in range({} % 6):
        n = {} % 1000
        if {} % 3 == 0:
            {}
        x = {}
        while n > 5 and n % 7:
            n //= 2
    out[i, 0], out[i, 1] = n + k, x
"""


bodies = st.builds(TEMPLATE.format, integers, integers, integers, jumps, reals)


@generated.needs_nvrtc
@settings(seeded, max_examples=60)
@given(bodies, st.sampled_from([50, 2**31]))
def test_the_tracer_and_the_generated_code_agree(text, largest):
    body, rng = define(text, "body", {"np": np}), np.random.default_rng(0)
    inputs = rng.integers(-largest, largest, 40, np.int32), rng.normal(size=40).astype(np.float32)
    traced, compiled = np.zeros((2, 40, 2))
    trace_for(40, body, *inputs, traced)
    generated.parallel_for(40, body, *inputs, compiled)
    np.testing.assert_array_equal(traced[:, 0], compiled[:, 0])
    np.testing.assert_allclose(traced[:, 1], compiled[:, 1], rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@settings(seeded, max_examples=15)
@given(bodies)
def test_the_tracer_and_numba_agree(text):
    body, rng = define(text, "body", {"np": np}), np.random.default_rng(0)
    inputs = rng.integers(-50, 50, 40, np.int32), rng.normal(size=40).astype(np.float32)
    traced, compiled = np.zeros((2, 40, 2))
    trace_for(40, body, *inputs, traced)
    parallel_for(40, body, *inputs, compiled)
    np.testing.assert_array_equal(traced, compiled)


def scripted(steps, barriers, memory):
    t = blockIdx.x * blockDim.x + threadIdx.x
    for k in range(len(steps)):
        action, place = steps[k, t, 0], steps[k, t, 1]
        if action == 1:
            _ = memory[place]
        elif action > 1:
            memory[place] = action
        if barriers[k]:
            syncthreads()


def has_race(steps, barriers):
    """Try every pair of accesses. Threads 0 and 1 are one block, and 2 and 3 the other."""
    accesses = [
        (t, sum(barriers[:k]), *steps[k, t]) for k, t in np.argwhere(steps[:, :, 0]).tolist()
    ]
    return any(
        a[0] != b[0] and a[3] == b[3] and a[2] != b[2] and (a[0] // 2 != b[0] // 2 or a[1] == b[1])
        for a, b in itertools.combinations(accesses, 2)
    )


@settings(seeded, max_examples=400)
@given(
    st.lists(st.tuples(*map(st.integers, (0, 0, 1, 0), (4, 3, 3, 1))), min_size=2, max_size=5),
    st.lists(st.booleans(), min_size=5, max_size=5),
)
def test_races_are_found_exactly_when_there_is_one(accesses, barriers):
    steps = np.zeros((5, 4, 2), int)
    for step, thread, action, place in accesses:
        steps[step, thread] = action, place
    arguments = (steps, np.array(barriers), np.zeros(2, int))
    if has_race(steps, barriers):
        with pytest.raises(KernelError, match="Race"):
            trace(scripted, 2, 2, arguments)
    else:
        assert trace(scripted, 2, 2, arguments).barriers == 2 * sum(barriers)
