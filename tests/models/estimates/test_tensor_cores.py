"""The time of kernels that use tensor cores. The rates here are made up, to test the arithmetic."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from memcourse import CourseError, cuda_kernel, estimate, modelled_gpu, time_it, trace
from memcourse.commands import app
from memcourse.kernels.compilers.cpp import compiling, sources
from memcourse.models.estimates import calibration, devices
from memcourse.models.estimates.devices import device_named
from tests.generated import needs_nvrtc
from tests.models.estimates.test_calibration import FACTS
from tests.models.estimates.test_devices import own_file

RATE = 1e12
WMMA = """#include <mma.h>
using namespace nvcuda::wmma;
template <class Stored, class Kind, int K> __global__ void chain(Stored* a, float* c, int trips) {
    fragment<matrix_a, 16, 16, K, Kind, row_major> x;
    fragment<matrix_b, 16, 16, K, Kind, col_major> y;
    fragment<accumulator, 16, 16, K, float> sums;
    fill_fragment(sums, 0);
    load_matrix_sync(x, a, 16), load_matrix_sync(y, a, 16);
    for (int t = 0; t < trips; t++) mma_sync(sums, x, y, sums);
    store_matrix_sync(c + 256 * blockIdx.x, sums, 16, mem_row_major);
}"""


def device(rate=RATE):
    return replace(device_named("H100"), tensor_rate=rate)


def microbenchmark(**more):
    arguments = np.zeros(8, np.uint32), 0, 1, 128
    return estimate(cuda_kernel(calibration.SOURCE, "tensor"), 132, 256, arguments, **more)


@needs_nvrtc
@pytest.mark.slow
def test_the_microbenchmark_is_estimated_at_the_time_that_gave_its_rate():
    facts = FACTS | {"multiProcessorCount": 132, "maxThreadsPerMultiProcessor": 256}
    timer = lambda name, *_: 0.25 * (name == "tensor")  # noqa: E731
    figures = dict(calibration.Calibration(timer, facts, 1 << 22)._instructions())
    found = microbenchmark(device=device(figures["tensor_rate"]))
    assert found.limit == "tensor cores" and found.seconds == pytest.approx(0.25, rel=0.01)
    assert "error is not known" in found.stamp
    assert "tensor_rate" not in dict(
        calibration.Calibration(timer, facts | {"minor": 0}, 1 << 22)._instructions()
    )


@needs_nvrtc
@pytest.mark.slow
@pytest.mark.parametrize(
    ("types", "dtype"), [("half, half, 16", np.float16), ("float, precision::tf32, 8", np.float32)]
)
def test_a_wmma_of_either_width_is_the_same_work(types, dtype):
    k = cuda_kernel(WMMA, f"chain<{types.replace('precision', 'nvcuda::wmma::precision')}>")
    arguments = np.ones(256, dtype), np.zeros(132 * 256, np.float32), 1000
    found = estimate(k, 132, 32, arguments, device=device())
    assert found.times["tensor cores"] == pytest.approx(132 * 1000 * 16**3 / RATE, rel=0.01)


@needs_nvrtc
def test_a_device_with_no_measured_rate_refuses_and_none_is_assumed(tmp_path):
    old = own_file(tmp_path, tensor_rate=None)
    assert device_named(old).assumed == ()
    for name in old, "T4", "A100", "L4":
        with pytest.raises(CourseError, match=r"tensor cores \(`mma`\).*no measured rate.* on a"):
            microbenchmark(device=name)
    assert device_named(own_file(tmp_path, tensor_rate=RATE)).tensor_rate == RATE
    with pytest.raises(CourseError, match="`tensor_rate` is -1"):
        device_named(own_file(tmp_path, tensor_rate=-1))


@needs_nvrtc
@pytest.mark.slow
def test_the_model_of_cupy_uses_the_rate():
    with modelled_gpu(device=device(), clocks=True):
        import cupy

        launch = cuda_kernel(calibration.SOURCE, "tensor")[132, 32]
        seconds = time_it(launch, cupy.zeros(8, np.uint32), 0, 1, 8).median
    assert seconds == pytest.approx(132 * 8 * 32 * 2048 / RATE, rel=0.2)


@needs_nvrtc
@pytest.mark.slow
def test_the_microbenchmark_compiles_for_a_t4_and_uses_no_memory():
    source = sources.gather("tensor", "k.cu", calibration.SOURCE.read_text("utf-8"), Path(), ())
    assert compiling.build(source, "sm_75").code
    arguments = np.zeros(8, np.uint32), 0, 1, 2
    assert not trace(cuda_kernel(calibration.SOURCE, "tensor"), 1, 64, arguments).accesses


@pytest.fixture
def shipped():
    figures = tomllib.loads((devices._SHIPPED / "H100.toml").read_text(encoding="utf-8"))
    return {name: value for name, value in figures.items() if not name.startswith("tensor_")}


def add_to(path, measured, monkeypatch):
    monkeypatch.setattr(calibration, "calibrate", lambda: measured)
    return CliRunner().invoke(app, ["calibrate", "--missing", "--out", str(path)])


def test_missing_figures_are_added_and_the_others_stay(shipped, tmp_path, monkeypatch):
    (path := tmp_path / "old.toml").write_text(before := calibration.as_toml(shipped))
    now = shipped | {"tensor_rate": RATE, "l2_bytes": 1 << 24, "source": "today"}
    assert add_to(path, now, monkeypatch).exit_code == 0
    added = 'tensor_rate = 1.000e+12\ntensor_rate_source = "today"\n'
    assert path.read_text().replace(added, "") == before != path.read_text()


def test_a_missing_figure_of_the_system_is_added_too(shipped, tmp_path, monkeypatch):
    fewer = {name: value for name, value in shipped["system"].items() if name != "pin_rate"}
    (path := tmp_path / "old.toml").write_text(calibration.as_toml(shipped | {"system": fewer}))
    now = shipped | {"system": shipped["system"] | {"pin_rate": 3e9, "upload_rate": 4e10}}
    assert add_to(path, now, monkeypatch).exit_code == 0
    assert tomllib.loads(path.read_text())["system"] == fewer | {"pin_rate": 3e9}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ({}, {"name": "NVIDIA H200"}, "cannot share a file"),
        ({}, {"l1_latency": 1.0}, "is unchanged"),
        ({"source": "from documents"}, {}, "were not measured"),
    ],
)
def test_no_figure_is_added_where_it_cannot_be_trusted(
    shipped, tmp_path, monkeypatch, old, new, message
):
    (path := tmp_path / "old.toml").write_text(before := calibration.as_toml(shipped | old))
    done = add_to(path, shipped | {"tensor_rate": RATE} | new, monkeypatch)
    assert done.exit_code and message in f"{done.output}{done.exception}"
    assert path.read_text() == before
