// D = A × B + C with `wmma`, in every shape and order. One warp computes one of 2 × 2 tiles of D.
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda::wmma;
using tf32 = precision::tf32;

template <bool TURNED> struct Order { using is = row_major; };
template <> struct Order<true> { using is = col_major; };

// A matrix in global memory, or its copy on the chip, whose lines have PAD more elements.
template <class T, int ROWS, int COLS, bool TURNED, int PAD>
struct Matrix {
    static constexpr int LINES = TURNED ? COLS : ROWS, LENGTH = TURNED ? ROWS : COLS;
    static constexpr int STRIDE = LENGTH + (PAD > 0 ? PAD : 0), ON_CHIP = PAD < 0 ? 1 : LINES * STRIDE;
    const T* data;

    __device__ Matrix(const T* from, T* chip) : data(PAD < 0 ? from : chip) {
        if (PAD >= 0)
            for (int n = threadIdx.x; n < ROWS * COLS; n += 32) chip[n / LENGTH * STRIDE + n % LENGTH] = from[n];
        __syncwarp();
    }
    __device__ static int at(int row, int col) { return TURNED ? col * STRIDE + row : row * STRIDE + col; }
};

// Bits 0, 1 and 2 of TURNED put A, B and the sums in column order. PAD is -1 for no on-chip copy.
template <class T, class Kind, class Sum, int M, int N, int K, int TURNED, int PAD>
__global__ void wmma_forms(const T* A, const T* B, Sum* D, const Sum* C) {
    using OfA = Matrix<T, 2 * M, 64, (TURNED & 1) != 0, PAD>;
    using OfB = Matrix<T, 64, 2 * N, (TURNED & 2) != 0, PAD>;
    using OfC = Matrix<Sum, 2 * M, 2 * N, (TURNED & 4) != 0, PAD>;
    using OfD = Matrix<Sum, 2 * M, 2 * N, (TURNED & 4) != 0, -1>;
    __shared__ alignas(32) T As[OfA::ON_CHIP], Bs[OfB::ON_CHIP];
    __shared__ alignas(32) Sum Cs[OfC::ON_CHIP];
    OfA in_a(A, As);
    OfB in_b(B, Bs);
    OfC in_c(C, Cs);
    int top = blockIdx.y * M, left = blockIdx.x * N;
    layout_t order = TURNED & 4 ? mem_col_major : mem_row_major;
    fragment<matrix_a, M, N, K, Kind, typename Order<(TURNED & 1) != 0>::is> a;
    fragment<matrix_b, M, N, K, Kind, typename Order<(TURNED & 2) != 0>::is> b;
    fragment<accumulator, M, N, K, Sum> c;
    load_matrix_sync(c, in_c.data + OfC::at(top, left), OfC::STRIDE, order);
    for (int k = 0; k < 64; k += K) {
        load_matrix_sync(a, in_a.data + OfA::at(top, k), OfA::STRIDE);
        load_matrix_sync(b, in_b.data + OfB::at(k, left), OfB::STRIDE);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(D + OfD::at(top, left), c, OfD::STRIDE, order);
}
