"""The tracer against a GPU's stored results for the edge values. See edge_values.py.

Results must be equal to the last bit, except under the rules that are written here.
"""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from memcourse import cuda_kernel, trace
from tests.tracer.ptx import edge_values

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
GROUPS = edge_values.groups()
# For each approximate instruction, the error that it may have: units in the last place, and an
# absolute error. The tracer gives the correctly rounded result.
BOUNDS = {
    r"(div|rcp|r?sqrt|ex2)\.(approx|full)(\.ftz)?\.f32|rsqrt\.approx\.f64": (2, 0),
    r"(rcp|rsqrt)\.approx\.ftz\.f64": (2**33, 0),  # these work on the upper 32 bits
    r"(sin|cos)\.approx.*": (0, 2**-20.5),
    r"lg2\.approx.*": (4, 2**-22),
    r"tanh\.approx\.f32": (2**13, 0),
    r"(tanh|ex2)\.approx.*f16(x2)?": (1, 0),
}
# Here the GPU's results contradict the PTX manual, so each is held to the results of a like form.
# `set` gave the integer 1 for 1.0, and the atomic on the chip added nothing to the upper half.
TWINS = {
    r"set\.(\w+)\.f32\.f32": lambda m: (stored(f"set.{m[1]}.u32.f32") != 0) * np.uint64(0x3F800000),
    r"(atom|red)(?=.*shared).*\.add\.noftz\.(b?f16x2).*": lambda m: stored(
        f"{m[1]}.global.add.noftz.{m[2]}"
    ),
}


@cache
def recording():
    with np.load(Path(__file__).parents[2] / "data" / "edge-values.npz") as file:
        data = dict(file)
    rows = np.split(data["results"], np.cumsum(data["counts"])[:-1])
    return data, dict(zip(data["names"], rows, strict=True))


def stored(name):
    return recording()[1][name]


def numbers(bits, kind):
    if kind == "bf16":
        return (bits << 16).astype("u4").view("f4").astype(float)
    size = edge_values.width(kind) // 8
    return bits.astype(f"u{size}").view(f"f{size}").astype(float)


def agree(name, kind, ours, theirs):
    if kind in ("f16x2", "bf16x2"):
        halves = ((ours >> shift & 0xFFFF, theirs >> shift & 0xFFFF) for shift in (0, 16))
        return np.logical_and(*(agree(name, kind[:-2], *half) for half in halves))
    if kind not in edge_values.FORMATS:
        return ours == theirs
    a, b = numbers(ours, kind), numbers(theirs, kind)
    same = (ours == theirs) | (np.isnan(a) & np.isnan(b))  # any NaN may stand for another
    for pattern, (units, absolute) in BOUNDS.items():
        if re.fullmatch(pattern, name):
            apart = np.maximum(ours, theirs) - np.minimum(ours, theirs)
            same |= np.isfinite(a) & np.isfinite(b) & (apart <= units)
            same |= abs(a - b) < absolute
    return same


def is_unspecified(name, given):
    if name.startswith(("sin", "cos")):  # the bound holds for one turn each way
        angle = numbers(given[0], "f32")
        return np.isfinite(angle) & (abs(angle) > 2 * np.pi)
    if re.fullmatch(r"(rcp|rsqrt)\.approx\.ftz\.f64", name):  # its upper half is that of infinity
        return given[0] == 0x7FF0000000000001
    return False


def test_the_recording_is_of_these_forms_and_values():
    data, rows = recording()
    assert [*rows] == [form.name for forms in GROUPS.values() for form in forms]
    for kind in {kind for operands in GROUPS for kind in operands}:
        assert data[kind].tolist() == edge_values.edges(kind)


@pytest.mark.slow
@pytest.mark.parametrize("operands", GROUPS, ids="-".join)
def test_the_tracer_gives_the_gpus_results(operands):
    forms, given, wrong = GROUPS[operands], edge_values.inputs(operands), []
    out = np.zeros((len(forms), n := given.shape[1]), np.uint64)
    kernel, block = cuda_kernel(edge_values.source(forms), "edges"), edge_values.BLOCK
    faults = trace(kernel, -(-n // block), block, (given, out, n), faults="collect").faults
    assert all("divides an integer by zero" in fault.problem for fault in faults)
    for form, ours in zip(forms, out, strict=True):
        twins = (twin(m) for names, twin in TWINS.items() if (m := re.fullmatch(names, form.name)))
        theirs = next(twins, stored(form.name))
        with np.errstate(invalid="ignore", over="ignore"):
            right = agree(form.name, form.result, ours, theirs) | is_unspecified(form.name, given)
        for k in np.flatnonzero(~right)[:3]:
            values = ", ".join(map(hex, given[:, k]))
            wrong.append(f"{form.name} of {values} is {theirs[k]:#x}, not {ours[k]:#x}")
    assert not wrong, "\n".join(wrong)
