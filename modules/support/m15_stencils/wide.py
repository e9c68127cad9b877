"""The lecture's fastest stencil. It is `marching`, with four points for each thread in each plane.

A block has 32 × 8 threads, and covers 128 × 8 × 4 points. Wide loads must be aligned, so the length
of a row of `u` must be a multiple of 4.
"""

# An annotation would change the key of a recording, so this is written as in a notebook.
# mypy: allow-untyped-defs

import numpy as np

from memcourse import (
    blockIdx,
    kernel,
    local_array,
    shfl_down_sync,
    shfl_up_sync,
    threadIdx,
    unrolled,
)


def fetch(four, u, k, j, i):
    """Load four points with one wide load, or give zeros outside the grid."""
    nz, ny, nx = u.shape
    if 0 <= k < nz and 0 <= j < ny and i < nx:
        four[0:4] = u[k, j, i : i + 4]
    else:
        four[0:4] = 0


@kernel
def wide(u, out, a, b):
    below, here = local_array(np.float32, 4), local_array(np.float32, 4)
    above, new = local_array(np.float32, 4), local_array(np.float32, 4)
    north, south = local_array(np.float32, 4), local_array(np.float32, 4)
    nz, ny, nx = u.shape
    lane = threadIdx.x
    i, j, first = 4 * (blockIdx.x * 32 + lane), blockIdx.y * 8 + threadIdx.y, blockIdx.z * 4
    if j < ny:  # true for a whole warp or for none of it, so every lane reaches the shuffles
        fetch(below, u, first - 1, j, i)
        fetch(here, u, first, j, i)
        for k in range(first, min(first + 4, nz)):
            fetch(above, u, k + 1, j, i)
            fetch(north, u, k, j - 1, i)
            fetch(south, u, k, j + 1, i)

            # The lanes on either side hold the points to the left and right of these four.
            west = shfl_up_sync(0xFFFFFFFF, here[3], 1)
            east = shfl_down_sync(0xFFFFFFFF, here[0], 1)
            if lane == 0:
                west = u[k, j, i - 1] if i > 0 else 0
            if lane == 31:
                east = u[k, j, i + 4] if i + 4 < nx else 0

            for n in unrolled(4):
                near = (here[n - 1] if n > 0 else west) + (here[n + 1] if n < 3 else east)
                new[n] = a * here[n] + b * (near + north[n] + south[n] + below[n] + above[n])
            if i < nx:
                out[k, j, i : i + 4] = new[0:4]
            below[0:4] = here[0:4]
            here[0:4] = above[0:4]
