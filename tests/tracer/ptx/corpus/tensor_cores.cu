// C = A × B on tensor cores. A is M × K and C is M × N, by rows. B is K × N, unless it is called Bt.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda::wmma;

// One warp for each tile of C, with no on-chip memory.
template <int TM, int TN, class Sum>
__global__ void wmma_direct(const half* A, const half* Bt, Sum* C, int N, int K) {
    int top = blockIdx.y * TM, left = (blockIdx.x * blockDim.y + threadIdx.y) * TN;
    if (left >= N) return;
    fragment<matrix_a, TM, TN, 16, half, row_major> a;
    fragment<matrix_b, TM, TN, 16, half, col_major> b;
    fragment<accumulator, TM, TN, 16, Sum> c;
    fill_fragment(c, Sum(0));
    for (int k = 0; k < K; k += 16) {
        load_matrix_sync(a, A + top * K + k, K);
        load_matrix_sync(b, Bt + left * K + k, K);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(C + top * N + left, c, N, mem_row_major);
}

__device__ void convert(half& to, float x) { to = __float2half(x); }
__device__ void convert(__nv_bfloat16& to, float x) { to = __float2bfloat16(x); }
__device__ void convert(float& to, float x) { to = __float_to_tf32(x); }

// Four warps compute 32 × 32 results, for any sizes. All three tiles pass through the chip.
template <class Stored, class Kind, int STEP, int PAD>
__global__ void wmma_tiled(const float* A, const float* B, float* C, int M, int N, int K) {
    __shared__ alignas(32) Stored As[32][32 + PAD], Bs[32][32 + PAD];
    __shared__ alignas(32) float Cs[32][32 + PAD];
    int x = threadIdx.x % 32, warp = threadIdx.x / 32, top = blockIdx.y * 32, left = blockIdx.x * 32;
    fragment<matrix_a, 16, 16, STEP, Kind, row_major> a;
    fragment<matrix_b, 16, 16, STEP, Kind, row_major> b;
    fragment<accumulator, 16, 16, STEP, float> c;
    fill_fragment(c, 0);
    for (int k = 0; k < K; k += 32) {
        for (int y = warp; y < 32; y += 4) {
            convert(As[y][x], top + y < M && k + x < K ? A[(top + y) * K + k + x] : 0);
            convert(Bs[y][x], k + y < K && left + x < N ? B[(k + y) * N + left + x] : 0);
        }
        __syncthreads();
        for (int n = 0; n < 32; n += STEP) {
            load_matrix_sync(a, &As[warp / 2 * 16][n], 32 + PAD);
            load_matrix_sync(b, &Bs[n][warp % 2 * 16], 32 + PAD);
            mma_sync(c, a, b, c);
        }
        __syncthreads();
    }
    store_matrix_sync(&Cs[warp / 2 * 16][warp % 2 * 16], c, 32 + PAD, mem_row_major);
    __syncthreads();
    for (int y = warp; y < 32; y += 4)
        if (top + y < M && left + x < N) C[(top + y) * N + left + x] = Cs[y][x];
}

// Four warps compute 16 × 64 results each. FLIP is the number of different orders of a row's chunks.
template <int FLIP, bool ASYNC>
__global__ void mma_tiled(const half* A, const half* B, half* C, int N, int K) {
    __shared__ uint4 tiles[2][64 * 8];
    int t = threadIdx.x, lane = t % 32, top = blockIdx.y * 64, left = blockIdx.x * 64;
    auto at = [&](int tile, int row, int chunk) { return &tiles[tile][row * 8 + (chunk ^ row % FLIP)]; };
    auto address = [](const uint4* p) { return unsigned(__cvta_generic_to_shared(p)); };
    auto copy = [&](uint4* to, const half* from) {
        if (ASYNC) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(to)), "l"(from));
        else *to = *reinterpret_cast<const uint4*>(from);
    };
    float c[8][4] = {};
    for (int k = 0; k < K; k += 64) {
        for (int row = t / 8; row < 64; row += 16) {
            copy(at(0, row, t % 8), A + (top + row) * K + k + t % 8 * 8);
            copy(at(1, row, t % 8), B + (k + row) * N + left + t % 8 * 8);
        }
        if (ASYNC) asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        for (int part = 0; part < 4; part++) {
            unsigned a[4], b[2];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                         : "r"(address(at(0, t / 32 * 16 + lane % 16, 2 * part + lane / 16))) : "memory");
#pragma unroll
            for (int j = 0; j < 8; j++) {
                asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                             : "=r"(b[0]), "=r"(b[1])
                             : "r"(address(at(1, 16 * part + lane % 16, j))) : "memory");
                asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
                    " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                    : "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
                    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int j = 0; j < 8; j++) {
        unsigned pairs[2];
        for (int h = 0; h < 2; h++)
            asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs[h]) : "f"(c[j][2 * h + 1]), "f"(c[j][2 * h]));
        asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
                     ::"r"(address(at(0, t / 32 * 16 + lane % 16, j))), "r"(pairs[0]), "r"(pairs[1]) : "memory");
    }
    __syncthreads();
    for (int row = t / 8; row < 64; row += 16)
        *reinterpret_cast<uint4*>(C + (top + row) * N + left + t % 8 * 8) = *at(0, row, t % 8);
}

// One warp for 16 × 8 results. Each lane loads its own numbers, and the hardware cuts them to TF32.
__global__ void mma_tf32(const float* A, const float* B, float2* C, int N, int K) {
    int q = threadIdx.x % 4, row = blockIdx.y * 16 + threadIdx.x / 4, col = blockIdx.x * 8 + threadIdx.x / 4;
    float2 upper = {}, lower = {};
    for (int k = 0; k < K; k += 8) {
        const unsigned* a = reinterpret_cast<const unsigned*>(A) + row * K + k + q;
        const unsigned* b = reinterpret_cast<const unsigned*>(B) + (k + q) * N + col;
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
            : "r"(a[0]), "r"(a[8 * K]), "r"(a[4]), "r"(a[8 * K + 4]), "r"(b[0]), "r"(b[4 * N]));
    }
    C[row * N / 2 + blockIdx.x * 4 + q] = upper;
    C[(row + 8) * N / 2 + blockIdx.x * 4 + q] = lower;
}
