"""What the grading functions of several modules use."""

from typing import Any


def ceil_div(n: int, size: int) -> int:
    return -(-n // size)


def sum_column(j: int, A: Any, sums: Any) -> None:
    total = 0.0
    for i in range(A.shape[0]):
        total += A[i, j]
    sums[j] = total
