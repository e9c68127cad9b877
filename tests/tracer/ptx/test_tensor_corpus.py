"""The tracer on kernels that use tensor cores, against NumPy and against a GPU's stored results."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest

from memcourse.kernels.compilers import triton_jit
from tests.tracer.ptx import measure, outputs
from tests.tracer.ptx.tensor_launches import EXPECTED, IN_CUDA, IN_TRITON
from tests.tracer.ptx.test_corpus import run_in_tracer

pytestmark = pytest.mark.slow
BY_NAME = {launch.name: launch for launch in IN_CUDA + IN_TRITON}
STORED = Path(__file__).parents[2] / "data" / "tensor-hardware.json"


@functools.cache
def traced(name):
    """Triton compiles as it does in measure.py: for Hopper, with `mma.sync` in place of `wgmma`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(triton_jit, "_ARCHITECTURE", 90)
        patch.setenv("DISABLE_MMA_V3", "1")
        return run_in_tracer(BY_NAME[name])


def hardware():
    assert STORED.exists(), "run measure.py on a GPU, with --corpus tensor"
    stored = json.loads(STORED.read_text())["launches"]
    digests = {name: launch.digest() for name, launch in BY_NAME.items()}
    assert {name: entry["digest"] for name, entry in stored.items()} == digests, "run measure.py"
    return stored


@pytest.mark.parametrize("name", BY_NAME)
def test_a_kernel_has_no_fault_and_computes_what_numpy_does(name):
    found, rounding = traced(name), 0.05 if "bfloat16" in name else 0.015
    assert not found.faults
    np.testing.assert_allclose(found.arguments[2], EXPECTED[name](*found.arguments), atol=rounding)


def test_values_equal_the_gpus():
    wrong = {
        name: outputs.differences(BY_NAME[name], traced(name).arguments, entry["outputs"])
        for name, entry in hardware().items()
    }
    assert not any(wrong.values()), wrong


def test_every_count_is_within_one_per_cent_of_nsight_computes():
    wrong = {}
    for name, entry in hardware().items():
        for metric, measured in entry["counts"].items():
            counted = traced(name).counts[metric]
            if abs(counted - measured) > 0.01 * measured:
                wrong.setdefault(name, {})[metric] = counted, measured
    assert not wrong, "\n".join(map(str, wrong.items()))


def test_the_tool_can_compile_a_launch_and_tell_it_from_the_others(tmp_path):
    tags = [tag for tag, launch in measure.TAGGED.items() if launch.name in BY_NAME]
    assert sorted(tags) == sorted(measure.CORPORA["tensor"])
    for tag in [tags[0], *tags[-len(IN_TRITON) :]]:
        if tag in measure.CUDA:
            measure.compile_cubin(tag, tmp_path, "sm_90", measure.include_options())
            name = (tmp_path / f"{tag}.name").read_text()
        else:
            pytest.importorskip("triton")
            name = measure.TAGGED[tag].function().__name__
        assert measure.tags_in(name) == [tag]
