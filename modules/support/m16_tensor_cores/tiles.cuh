// The helpers of module 16. Every kernel computes C = A @ B.T, where A is M × K and B is N × K.
// A row of a tile has 64 numbers, in 8 chunks. Each warp computes 64 × 64 results.
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

using Chunk = uint4;  // 16 bytes, which hold 8 numbers

// The layout of a tile. The lecture gives PLACE, which is an expression in `row` and `chunk`.
__device__ constexpr unsigned place(unsigned row, unsigned chunk) { return PLACE; }

__device__ constexpr int span() {
    unsigned last = 0;
    for (int n = 0; n < 128 * 8; n++) last = place(n / 8, n % 8) > last ? place(n / 8, n % 8) : last;
    return last / 8 * 8 + 8;
}
constexpr int TILE = span();  // the chunks that a tile of 128 rows needs

// The chunk of a matrix with K columns that starts at this row and column.
__device__ const Chunk* chunk_at(const half* M, int K, int row, int column) {
    return reinterpret_cast<const Chunk*>(M + size_t(row) * K + column);
}

// The address of a chunk on the chip, in bytes.
__device__ unsigned address_of(const Chunk* chunk) { return __cvta_generic_to_shared(chunk); }

// Each lane names one chunk. The warp loads all 32, as four matrices of 8 × 8 numbers.
__device__ void load_fragment(unsigned (&to)[4], unsigned chunk) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(chunk) : "memory");
}

// Add the product of 16 × 16 numbers of A and 8 × 16 numbers of B to 16 × 8 sums.
__device__ void add_product(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else  // a T4's instruction takes half as many numbers
#pragma unroll
    for (int h = 0; h < 2; h++)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                     : "r"(a[2 * h]), "r"(a[2 * h + 1]), "r"(h ? b1 : b0));
#endif
}

// One lane's share of a warp's 64 × 64 sums, and of 16 columns of its 64 rows of A and of B.
struct Sums { float of[4][8][4]; };
struct Fragments { unsigned a[4][4], b[4][4]; };

// The row and the chunk that this lane names, among 16 rows of two chunks.
__device__ unsigned row_of_a() { return threadIdx.x % 16; }
__device__ unsigned chunk_of_a() { return threadIdx.x / 16 % 2; }
__device__ unsigned row_of_b() { return threadIdx.x / 16 % 2 * 8 + threadIdx.x % 8; }
__device__ unsigned chunk_of_b() { return threadIdx.x / 8 % 2; }

__device__ void add_products(Sums& sums, const Fragments& f) {
#pragma unroll
    for (int n = 0; n < 32; n++) {
        int j = n / 4, i = j % 2 ? 3 - n % 4 : n % 4;  // down and up, so one operand always stays
        add_product(sums.of[i][j], f.a[i], f.b[j / 2][j % 2 * 2], f.b[j / 2][j % 2 * 2 + 1]);
    }
}

// Store a warp's sums from `corner` on. A lane holds only pairs of neighbours, so the sums first
// pass through 8 KiB of `scratch` for each warp, and then leave as whole chunks.
__device__ void store_sums(half* corner, int N, const Sums& sums, Chunk* scratch) {
    int lane = threadIdx.x % 32;
    Chunk* own = scratch + threadIdx.x / 32 * 512;
    __syncthreads();  // other warps may still be reading the tiles that were there
#pragma unroll
    for (int n = 0; n < 64; n++) {
        int row = n / 8 * 8 + lane / 4, chunk = n % 8;
        const float* pair = sums.of[n / 16][chunk] + n / 8 % 2 * 2;
        half2* pairs = reinterpret_cast<half2*>(own + row * 8 + (chunk ^ lane / 4));
        pairs[lane % 4] = __floats2half2_rn(pair[0], pair[1]);
    }
    __syncwarp();
#pragma unroll
    for (int n = 0; n < 16; n++) {
        int row = 4 * n + lane / 8, chunk = lane % 8;
        reinterpret_cast<Chunk*>(corner + size_t(row) * N)[chunk] = own[row * 8 + (chunk ^ row % 8)];
    }
}

// The last two functions are for a block of four warps, which computes 128 × 128 results.
__device__ void multiply(Sums& sums, const Chunk (&tiles)[2][TILE]) {
    unsigned top = threadIdx.x / 64 * 64 + row_of_a(), left = threadIdx.x / 32 % 2 * 64 + row_of_b();
    unsigned As = address_of(tiles[0]), Bs = address_of(tiles[1]);
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
        Fragments f;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            load_fragment(f.a[i], As + 16 * place(top + 16 * i, chunk + chunk_of_a()));
            load_fragment(f.b[i], Bs + 16 * place(left + 16 * i, chunk + chunk_of_b()));
        }
        add_products(sums, f);
    }
}

__device__ void store(half* C, int N, const Sums& sums, Chunk (&tiles)[2][TILE]) {
    int top = blockIdx.y * 128 + threadIdx.x / 64 * 64;
    int left = blockIdx.x * 128 + threadIdx.x / 32 % 2 * 64;
    store_sums(C + size_t(top) * N + left, N, sums, reinterpret_cast<Chunk*>(tiles));
}
