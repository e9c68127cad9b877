// Hopper's instructions, one in each function. An `unsigned` place is an address on the chip.

// It tells the copy engine a matrix's address and shape, the size of a tile, and the swizzle.
struct alignas(128) TensorMap { unsigned long long words[16]; };

__device__ unsigned on_chip_memory() {
    extern __shared__ char bytes[];
    return __cvta_generic_to_shared(bytes);
}

// Signals. A signal is an `mbarrier`, which counts arrivals and bytes. When all that it expects
// have come, its round ends and the next one starts.

__device__ void make_signal(unsigned signal, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(signal), "r"(arrivals) : "memory");
}

// Every thread of the block calls this once, before any signal is used.
__device__ void publish_signals() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
}

__device__ bool has_ended(unsigned signal, int parity) {
    int ended;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                 "selp.b32 %0, 1, 0, p; }" : "=r"(ended) : "r"(signal), "r"(parity) : "memory");
    return ended;
}

__device__ long long nanoseconds() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Wait for the end of an even or an odd round. After four seconds, stop the kernel with an error.
__device__ void wait_for(unsigned signal, int parity) {
    long long start = 0;
#pragma unroll 1
    for (unsigned tries = 1; !has_ended(signal, parity); tries++)
        if (tries % 64 == 0) {  // the clock is slow to read
            if (tries == 64) start = nanoseconds();
            else if (nanoseconds() - start > 4000000000) __trap();
        }
}

__device__ void arrive_and_expect(unsigned signal, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :: "r"(signal), "r"(bytes) : "memory");
}

__device__ void arrive(unsigned signal) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(signal) : "memory");
}

// The copy engine. A load reports its bytes to a signal, and a store belongs to a group.

__device__ void bulk_load(unsigned to, const TensorMap& map, int row, int column, unsigned signal) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 :: "r"(to), "l"(&map), "r"(column), "r"(row), "r"(signal) : "memory");
}

// Each lane calls this after its own stores, so that the copy engine sees them.
__device__ void show_to_engine() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
}

__device__ void bulk_store(const TensorMap& map, int row, int column, unsigned from) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 "cp.async.bulk.commit_group;"
                 :: "l"(&map), "r"(column), "r"(row), "r"(from) : "memory");
}

// Wait until the engine has read the source of each of this thread's stores, except the newest.
template <int NEWEST>
__device__ void wait_for_stores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(NEWEST) : "memory");
}

// The tensor cores. Four warps work together, and read both tiles from on-chip memory themselves.

// Bits 0 to 13 hold the address, and bits 32 to 45 the distance between groups of 8 rows, both in
// chunks. Bit 62 chooses the swizzle for rows of 128 bytes, which leaves bits 16 to 29 unused.
__device__ unsigned long long describe_tile(unsigned at) {
    return at / 16 % (1 << 14) | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

#define SUMS_4(n) "+f"(sums[n]), "+f"(sums[n + 1]), "+f"(sums[n + 2]), "+f"(sums[n + 3])
#define SUMS_16(n) SUMS_4(n), SUMS_4(n + 4), SUMS_4(n + 8), SUMS_4(n + 12)
#define SUMS_64(n) SUMS_16(n), SUMS_16(n + 16), SUMS_16(n + 32), SUMS_16(n + 48)
#define TEN(n) "%" #n "0, %" #n "1, %" #n "2, %" #n "3, %" #n "4, " \
               "%" #n "5, %" #n "6, %" #n "7, %" #n "8, %" #n "9, "

// Multiply 64 rows of A and 256 rows of B. The product replaces the sums, or `adds` to them.
__device__ void multiply(float (&sums)[128], unsigned As, unsigned Bs, bool adds) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int part = 0; part < 4; part++)
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0;"
                     "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
                     TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
                     "%120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, p, 1, 1, 0, 0; }"
                     : SUMS_64(0), SUMS_64(64)
                     : "l"(describe_tile(As) + 2 * part), "l"(describe_tile(Bs) + 2 * part),
                       "r"(int(adds || part > 0)));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS_64(0), SUMS_64(64) :: "memory");
}

// Round two neighbouring sums to float16, in one word.
__device__ unsigned rounded(const float* pair) {
    unsigned word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair[1]), "f"(pair[0]));
    return word;
}

// The reverse of `ldmatrix`: each lane names one chunk, and the warp stores 16 × 16 sums in them.
__device__ void store_fragment(unsigned chunk, const float* eight) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :: "r"(chunk), "r"(rounded(eight)), "r"(rounded(eight + 2)),
                    "r"(rounded(eight + 4)), "r"(rounded(eight + 6)) : "memory");
}
