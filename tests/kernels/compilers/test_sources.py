"""CUDA C++ as people save it: whole programs, headers, templates and mistakes."""

import subprocess
import sys

import numpy as np
import pytest

from memcourse import KernelError, cuda_kernel, trace
from memcourse.machine import course

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
PROGRAM = """\
#include <cuda_runtime.h>
#include <iostream>
#include <stdio.h>
#include <vector>
#include "twice.cuh"

#define CHECK(call) if (call != cudaSuccess) { std::cerr << "failed {" << std::endl; }

namespace demo {
// Größe: any text may stand in a comment.
template <class T, int N> __global__ void fill(T* out) {
    out[threadIdx.x] = twice(out[threadIdx.x]) + N * STEP;
}
}

static void show(const std::vector<float>& values) { for (auto v : values) std::cout << v; }

int main() {
    float* out;
    CHECK(cudaMalloc(&out, 128));
    demo::fill<float, 3><<<1, 32>>>(out);
    show(std::vector<float>(3));
}
"""
HEADER = "#pragma once\ntemplate <class T> __device__ T twice(T x) { return 2 * x; }\n"


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\r\n")]
)
def test_the_device_code_of_a_whole_program_is_traced(tmp_path, encoding, newline):
    (folder := tmp_path / "my kernels é").mkdir()
    (folder / "main.cu").write_text(PROGRAM, encoding, newline=newline)
    (folder / "twice.cuh").write_text(HEADER, encoding, newline=newline)
    fill = cuda_kernel(folder / "main.cu", "demo::fill<float, 3>", ["-DSTEP=10"])
    t = trace(fill, 1, 32, (out := np.ones(32, np.float32),))
    assert (out == 32).all()
    assert {(a.line.number, a.line.text) for a in t.accesses} == {(12, PROGRAM.split("\n")[11])}


def test_an_edited_header_is_read_again(tmp_path):
    (main := tmp_path / "main.cu").write_text(PROGRAM, "utf-8")
    for factor in (2, 5):
        (tmp_path / "twice.cuh").write_text(HEADER.replace("2 * x", f"{factor} * x"))
        cuda_kernel(main, "demo::fill<int, 0>", ["-DSTEP=0"])[1, 1](out := np.ones(1, np.int32))
        assert out[0] == factor


@pytest.mark.parametrize(
    ("source", "name", "message", "line"),
    [
        ("__global__ void k(int* a) {\n  a[0] = nothing;\n}", "k", '"nothing" is undefined', 2),
        ("__global__ void k(int* a) {\n  a[0] = 1\n}", "k", 'expected a ";"', 3),
        ("\n__global__ void k(Node* a) {}", "k", 'compile: identifier "Node" is undefined', 2),
        ("__global__ void k(int* a) {}", "other", "no kernel named `other`(.|\n)*It has: k", None),
        ("template <int N> __global__ void k(int* a) {}", "k", "template arguments", None),
        ("__global__ void k(int* a) {}", "k; int x", "not the name of a kernel", None),
        ("missing.cu", "k", "missing.cu cannot be read", None),
        ("__global__ void k(int* a) {}".encode("utf-16").decode("latin-1"), "k", "UTF-8", None),
        (" " * 3_000_000, "k", "at most 2,097,152 characters", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_source_that_cannot_be_compiled_says_why(source, name, message, line):
    with pytest.raises(KernelError, match=message) as caught:
        cuda_kernel(source, name)[1, 1](np.zeros(1, np.int32))
    if line:
        assert (caught.value.line.number, caught.value.line.text) == (
            line,
            source.split("\n")[line - 1],
        )


def test_compiling_needs_no_cupy_and_leaves_pythons_own_objects_alone():
    """NVRTC's empty log has one byte, and Python shares every `bytes` of that length."""
    script = """
import sys, memcourse
sys.modules["cupy"] = None
assert memcourse.cuda_kernel("__global__ void k() {}", "k").ptx
assert [bytes([n])[0] for n in range(256)] == list(range(256)) and ord(b" ") == 32
assert b"  "[:1][0] == 32
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_readmes_example_shows_what_its_comment_says(capsys):
    readme = (course.shipped() / "README.md").read_text(encoding="utf-8")
    exec(readme.partition("```python\n")[2].partition("```")[0], {})
    shown = capsys.readouterr().out
    assert shown.startswith("Out of bounds: thread 36 of block 1")
    assert "256 bytes apart: one row. Let neighbouring lanes go along a row" in shown


def test_plain_arithmetic_on_bytes_is_covered():
    """The compiler makes `dp2a` of this sum."""
    source = """__global__ void k(const unsigned char* a, int* out) {
        out[threadIdx.x] = a[2 * threadIdx.x] * 3 + a[2 * threadIdx.x + 1] * 5;
    }"""
    a, out = np.arange(0, 256, 4, dtype=np.uint8), np.zeros(32, np.int32)
    cuda_kernel(source, "k")[1, 32](a, out)
    assert (out == a.reshape(32, 2) @ [3, 5]).all()


def test_atomic_sums_in_global_memory_are_flushed_at_each_step():
    source = "__global__ void k(float* a) { atomicAdd(a, a[1 + threadIdx.x]); }"
    a = np.float32([0, 1.5, -1, 1]) * np.finfo(np.float32).tiny
    cuda_kernel(source, "k")[1, 3](a)
    assert a[0] == a[3]
