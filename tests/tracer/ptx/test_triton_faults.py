"""Races, locks and views in Triton, whose compiler shares out the work of a program."""

import numpy as np
import pytest

from memcourse import KernelError, trace

triton = pytest.importorskip("triton")
tl = triton.language


@triton.jit
def read_back(x, out, size: tl.constexpr, barrier: tl.constexpr, flip: tl.constexpr):
    i = tl.arange(0, size)
    tl.store(x + i, tl.load(x + i) + 1)
    if barrier:
        tl.debug_barrier()
    tl.store(out + i, tl.load(x + (size - 1 - i if flip else i)))


@triton.jit
def claim(count, out, barrier: tl.constexpr):
    old = tl.load(count)
    if barrier:
        tl.debug_barrier()
    tl.store(count, old + 1)
    tl.store(out + tl.arange(0, 128), old)


@triton.jit
def add_under_a_lock(total, lock, order: tl.constexpr):
    i = tl.arange(0, 128)
    while tl.atomic_cas(lock, 0, 1, sem=order) == 1:
        pass
    tl.store(total + i, tl.load(total + i) + 1)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem=order)


@triton.jit
def row_sums(x, out, stride):
    row, column = tl.program_id(0), tl.arange(0, 64)
    tl.store(out + row, tl.sum(tl.load(x + row * stride + column, mask=column < 50, other=0.0)))


@triton.jit
def count_and_go_on(x, count):
    tl.store(x + tl.program_id(0), 1)
    tl.atomic_add(count, 1)
    tl.store(x + 2 + tl.program_id(0), tl.load(x, tl.program_id(0) == 1))


@triton.jit
def through_a_table(table, out):
    tl.store(out, tl.load(tl.load(table).to(tl.pointer_type(tl.int64)) + 3))


@triton.jit
def three():
    return tl.arange(0, 3)


@triton.jit
def calls_three(out):
    tl.store(out + three(), 0)


def kinds(kernel, grid, *arguments):
    return {fault.kind for fault in trace(kernel, grid, 128, arguments, faults="collect").faults}


@pytest.mark.parametrize(
    ("size", "barrier", "flip", "races"),
    [(256, False, True, True), (256, True, True, False), (16, False, False, False)],
    ids=["another thread's element", "after a barrier", "spare threads repeat a read"],
)
def test_a_read_that_races_in_one_program_is_a_fault_if_it_is_used(size, barrier, flip, races):
    x, out = np.arange(size, dtype=np.float32), np.zeros(size, np.float32)
    assert kinds(read_back, 1, x, out, size, barrier, flip) == ({"Race"} if races else set())
    assert x.tolist() == [*range(1, size + 1)]


@pytest.mark.parametrize("barrier", [False, True])
def test_all_threads_read_a_scalar_that_one_of_them_writes(barrier):
    count, out = np.zeros(1, np.int32), np.zeros(128, np.int32)
    assert kinds(claim, 1, count, out, barrier) == (set() if barrier else {"Race"})


@pytest.mark.parametrize(("order", "expected"), [("acq_rel", set()), ("relaxed", {"Race"})])
def test_a_lock_between_programs_ends_and_needs_its_order(order, expected):
    total = np.zeros(128, np.float32)
    assert kinds(add_under_a_lock, 12, total, np.zeros(1, np.int32), order) == expected
    assert (total == 12).all()


@pytest.mark.parametrize(("stride", "expected"), [(64, set()), (50, {"Out of bounds"})])
def test_the_gaps_of_a_view_are_out_of_bounds(stride, expected):
    view = np.ones((6, 64), np.float32)[:, :50]
    assert kinds(row_sums, 6, view, np.zeros(6, np.float32), stride) == expected


def test_an_atomic_whose_result_is_not_used_orders_nothing():
    assert kinds(count_and_go_on, 2, np.zeros(4, np.int32), np.zeros(1, np.int32)) == {"Race"}


def test_a_table_of_addresses_is_refused_and_a_null_pointer_in_it_is_a_fault():
    data, out = np.arange(4), np.zeros(1, np.int64)
    with pytest.raises(KernelError, match="does not cover the table of addresses in `table`"):
        kinds(through_a_table, 1, np.array([data.ctypes.data]), out)
    assert kinds(through_a_table, 1, np.zeros(1, np.int64), out) == {"Out of bounds"}


def test_an_error_in_a_called_function_gives_its_reason():
    with pytest.raises(KernelError, match="must be a power of 2"):
        kinds(calls_three, 1, np.zeros(4, np.int32))
