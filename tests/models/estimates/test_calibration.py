"""The microbenchmarks, run in the tracer in place of a GPU."""

import tomllib
from dataclasses import fields

import numpy as np
import pytest

from memcourse import cuda_kernel, trace
from memcourse.kernels.compilers import nvrtc
from memcourse.models.estimates import calibration
from memcourse.models.estimates.devices import DeviceModel

FACTS = {
    "name": b'A "small" card',
    "major": 7,
    "minor": 5,
    "multiProcessorCount": 2,
    "maxThreadsPerMultiProcessor": 1024,
    "maxBlocksPerMultiProcessor": 16,
    "regsPerMultiprocessor": 65536,
    "sharedMemPerMultiprocessor": 65536,
    "sharedMemPerBlockOptin": 65536,
    "l2CacheSize": 1 << 20,
}


@pytest.mark.slow
@pytest.mark.skipif(not nvrtc.available(), reason="needs NVRTC")
def test_every_microbenchmark_stays_in_bounds():
    data, faults = np.zeros(1 << 20, np.uint32), set()

    def timer(name, blocks, threads, size, step, trips):
        blocks = blocks if name in ("link_lines", "copy_stream") else min(blocks, 2)
        arguments = data, size, step, min(trips, 2)
        t = trace(
            cuda_kernel(calibration.SOURCE, name), blocks, threads, arguments, faults="collect"
        )
        faults.update(fault.kind for fault in t.faults)
        return 1e-6 * (1 + trips)

    figures = calibration.Calibration(timer, FACTS, data.nbytes).figures()
    assert faults <= {"Race"}
    assert tomllib.loads(calibration.as_toml(figures)).keys() == figures.keys()
    assert "l1_latency is not less than l2_latency" in calibration.doubts(figures)
    assert {field.name for field in fields(DeviceModel)} - figures.keys() == {"assumed", "system"}
