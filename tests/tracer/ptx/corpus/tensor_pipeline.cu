// C = A × Bt.T on tensor cores, with two stages of a `cuda::pipeline`. A block computes 32 × 32 results.
#include <cuda/pipeline>
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void wmma_pipelined(const half* A, const half* Bt, float* C, int N, int K) {
    __shared__ alignas(32) half As[2][32][40], Bs[2][32][40];
    int t = threadIdx.x, y = t / 4, x = t % 4 * 8, down = t / 64 * 16, across = t / 32 % 2 * 16;
    auto pipe = cuda::make_pipeline();
    auto start = [&](int k) {
        cuda::aligned_size_t<16> size(16);
        pipe.producer_acquire();
        if (k < K) {
            cuda::memcpy_async(&As[k / 32 % 2][y][x], A + (blockIdx.y * 32 + y) * K + k + x, size, pipe);
            cuda::memcpy_async(&Bs[k / 32 % 2][y][x], Bt + (blockIdx.x * 32 + y) * K + k + x, size, pipe);
        }
        pipe.producer_commit();
    };
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
    start(0);
    for (int k = 0; k < K; k += 32) {
        start(k + 32);
        cuda::pipeline_consumer_wait_prior<1>(pipe);
        __syncthreads();
        for (int n = 0; n < 32; n += 16) {
            load_matrix_sync(a, &As[k / 32 % 2][down][n], 40);
            load_matrix_sync(b, &Bs[k / 32 % 2][across][n], 40);
            mma_sync(c, a, b, c);
        }
        __syncthreads();
    }
    store_matrix_sync(C + (blockIdx.y * 32 + down) * N + blockIdx.x * 32 + across, c, N, mem_row_major);
}
