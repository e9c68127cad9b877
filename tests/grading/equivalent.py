"""The mutants that are still correct answers: by exercise, each reason with its mutants' labels."""

EQUIVALENT = {
    "01.edges": {
        "The sum of the two neighbours does not depend on which is which.": [
            "before, after = (min(i + 1, len(a) - 1), max(i - 1, 0))",
        ],
    },
    "03.timer": {
        "Only the first sample becomes too long, and the median ignores it.": ["without work()"],
        "Eight or ten samples give the same median.": ["for _ in range(10):", "for _ in range(8):"],
    },
    "03.short": {
        "Only the first sample becomes too long, and the median ignores it.": ["without work()"],
        "Eight or ten samples give the same median.": ["for _ in range(10):", "for _ in range(8):"],
    },
    "05.properties": {
        "Both axes are tested in either order.": [
            "steps = [np.unique(np.diff(offsets, axis=axis)) for axis in (1, 0)]",
        ],
    },
    "05.both_ways": {
        "Two more rows or columns of padding are within the seven that the task allows.": [
            "return 4 * ((rows + 2) // 2) * ((cols + 1) // 2)",
            "return 4 * ((rows + 1) // 2) * ((cols + 2) // 2)",
        ],
    },
    "05.to_soa": {
        "A product does not depend on the order of its factors.": [
            "return cupy.multiply(scale, cupy.asarray(P), out=result)",
        ],
    },
    "06.register": {
        "The flag 1 pins the memory for every GPU.": [
            "runtime.hostRegister(state.ctypes.data, state.nbytes, 1)",
        ],
    },
    "08.column_major": {
        "The launch still covers C, and the guard stops its extra threads.": [
            "return ((math.ceil(rows * 32), math.ceil(cols / 8)), (32, 8))",
            "return ((math.ceil(rows / 31), math.ceil(cols / 8)), (32, 8))",
            "return ((math.ceil(rows / 32), math.ceil(cols * 8)), (32, 8))",
            "return ((math.ceil(rows / 32), math.ceil(cols / 7)), (32, 8))",
            "return ((math.ceil(rows / 32), math.ceil(cols / 8)), (33, 8))",
            "return ((math.ceil(rows / 32), math.ceil(cols / 8)), (32, 9))",
        ],
    },
    "09.window_sums": {
        "The task does not forbid doubles.": [
            "stretch = shared_memory(np.float64, 128 + 8)",
            "total = np.float64(0)",
        ],
        "The extra on-chip element is not used.": [
            "stretch = shared_memory(np.float32, 129 + 8)",
            "stretch = shared_memory(np.float32, 128 + 9)",
        ],
        "Two threads store the same value in one place, and the loads stay within the budget.": [
            "for k in range(t, min(128 + 8, len(a) - first), 127):",
        ],
    },
    "09.rotate": {
        "The task does not forbid doubles.": ["tile = shared_memory(np.float64, (32, 33))"],
        "The extra row is not used.": ["tile = shared_memory(np.float32, (33, 33))"],
    },
    "09.row_maxima": {
        "The task does not forbid doubles.": ["best = shared_memory(np.float64, 128)"],
        "The extra on-chip element is not used.": ["best = shared_memory(np.float32, 129)"],
        "Only column 0 is left out, and every thread starts from it.": [
            "for j in range(t + 1, A.shape[1], blockDim.x):",
        ],
        "A few elements are read twice, which does not change a maximum.": [
            "for j in range(t, A.shape[1], blockDim.x - 1):",
        ],
    },
    "09.row_products": {
        "The extra row or column is not used, and causes no bank conflict.": [
            "As = shared_memory(np.float32, (33, 32))",
            "As = shared_memory(np.float32, (32, 33))",
            "Bs = shared_memory(np.float32, (33, 33))",
        ],
        "The extra pass loads nothing, and adds zeros.": ["for k in range(0, depth + 1, 32):"],
        "The filler is multiplied by the other tile's zero, or its sum is never stored.": [
            f"{tile} else {filler}"
            for filler in (1, -1)
            for tile in (
                "As[y, x] = A[top + y, k + x] if top + y < len(A) and k + x < depth",
                "Bs[y, x] = B[side + y, k + x] if side + y < len(B) and k + x < depth",
            )
        ],
    },
    "09.plan": {
        "Every size is a multiple of 4, so one more byte holds nothing.": [
            "room = cards[device]['MaxSharedMemoryPerBlockOptin'] - 511",
        ],
    },
    "10.loader": {
        "A third pair of buffers is within the budget.": [
            "pinned = [cupyx.empty_like_pinned(batches[0]) for _ in range(3)]",
        ],
        "All the batches have the same shape and dtype.": [
            "pinned = [cupyx.empty_like_pinned(batches[-1]) for _ in range(2)]",
        ],
    },
    "11.column_ranges": {
        "The first row changes neither result a second time.": ["for (int i = 0; i < rows; i++) {"],
    },
    "11.transpose": {
        "The extra row is unused.": ["__shared__ float tile[33][33];"],
        "Some rows are loaded twice, and two threads store the same value on chip.": [
            "for (int y = threadIdx.y; y < 32; y += 7) {",
        ],
    },
    "11.in_place": {
        "The extra row is unused.": [
            "__shared__ float upper[33][33], lower[32][33];",
            "__shared__ float upper[32][33], lower[33][33];",
        ],
        "On the diagonal, a thread stores the same value twice.": ["if (in_lower)"],
    },
    "11.count_bytes": {"The extra element is unused.": ["__shared__ int mine[257];"]},
    "12.cheapest": {
        "A longer or wider array holds the same prices.": [
            "second = local_array(np.float32, 5)",
            "second = local_array(np.float64, 4)",
        ]
    },
    "12.no_negatives": {
        "The last four elements may go one at a time.": [
            "if i + 4 < len(a):",
            "if i + 4 <= len(a) - 1:",
            "if i + 5 <= len(a):",
        ]
    },
    "12.running_totals": {
        "A spare lane sends only to other spare lanes.": [
            "total = A[row, lane] if lane < cols else 1",
            "total = A[row, lane] if lane < cols else -1",
        ],
        "The rounds work in any order.": ["for distance in (2, 1, 4, 8, 16):"],
    },
    "12.row_maxima": {
        "A repeated element does not change a maximum.": [
            "for (int k = lane; k < cols / 4; k += 31) {"
        ]
    },
    "13.transpose": {
        "The extra tile is empty.": [
            "for first in range(0, cols + 1, 8):",
            "for top in range(0, rows + 1, 8):",
        ],
    },
    "14.nearest": {
        "The chunks have another size that fits, and are still few.": [
            "rows = room // 3 // (2 * Q.nbytes)",
            "rows = room // 1 // (2 * Q.nbytes)",
            "rows = room // 2 // (3 * Q.nbytes)",
            "rows = room // 2 // (1 * Q.nbytes)",
            "rows = room // 2 // (2 + Q.nbytes)",
        ],
        "An empty chunk, or one row computed twice, changes no value.": [
            "for start in range(0, len(P) + 1, rows):",
            "for start in range(0, len(P), rows - 1):",
        ],
    },
    "15.box_sum": {
        "The first two trips replace both values before any sum is stored.": [
            "below, here = (np.float32(0), np.float32(1))",
            "below, here = (np.float32(1), np.float32(0))",
            "below, here = (np.float32(-1), np.float32(0))",
            "below, here = (np.float32(0), np.float32(-1))",
        ],
        "A sum in doubles is slower, and as correct.": [
            "above = np.float64(0)",
            "below, here = (np.float32(0), np.float64(0))",
            "below, here = (np.float64(0), np.float32(0))",
        ],
    },
    "15.sort_rows": {"The extra window is empty.": ["tops = range(0, len(lengths) + 1, window)"]},
    "15.renumber": {
        "Either axis may change fastest.": ["order = np.lexsort((points[:, 0], points[:, 1]))"],
    },
}
