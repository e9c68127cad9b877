// Each kernel keeps one unit of a GPU busy, and leaves the others almost idle.
// All take the same parameters. `size` is a count or a mask, and `step` is in 4-byte words.
#define KERNEL(name) \
    extern "C" __global__ void name(unsigned* data, unsigned size, unsigned step, unsigned trips)
#define REPEAT(k, n) _Pragma("unroll") for (unsigned k = 0; k < n; k++)

__device__ unsigned me() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The kth of a thread's four items. The lanes of a warp have neighbouring items.
__device__ unsigned item(unsigned k) { return (blockIdx.x * 4 + k) * blockDim.x + threadIdx.x; }

__device__ unsigned mixed(unsigned x) {
    x *= 0x9E3779B1u;
    x = (x ^ x >> 15) * 0x85EBCA6Bu;
    return x ^ x >> 13;
}

// This almost never stores, but the compiler cannot know that, so it must compute the value.
__device__ void keep(unsigned* data, unsigned value) {
    if (value == 0x12345678u) data[2] = value;
}

KERNEL(nothing) {}

// Streams. A chunk is 64 bytes for each thread of a block, and the data has `size` chunks.
__device__ uint4* chunk(unsigned* data, unsigned number) {
    return (uint4*)data + number * 4 * blockDim.x + threadIdx.x;
}

KERNEL(read_stream) {
    unsigned sum = 0;
    for (unsigned t = 0; t < trips; t++) {
        const uint4* from = chunk(data, (blockIdx.x * trips + t) % size);
        uint4 v[4];
        REPEAT(k, 4) v[k] = __ldcg(from + k * blockDim.x);  // this load goes around L1
        REPEAT(k, 4) sum += v[k].x + v[k].y + v[k].z + v[k].w;
    }
    keep(data, sum);
}

KERNEL(write_stream) {
    uint4* to = chunk(data, blockIdx.x % size);
    unsigned x = mixed(me());
    REPEAT(k, 4) to[k * blockDim.x] = make_uint4(x, x * 3, x * 5, x + k);
}

KERNEL(copy_stream) {
    uint4 v[4];
    REPEAT(k, 4) v[k] = chunk(data, blockIdx.x)[k * blockDim.x];
    REPEAT(k, 4) chunk(data, size + blockIdx.x)[k * blockDim.x] = v[k];
}

// Single words, `step` words apart. With a step of zero they are in random places.
__device__ unsigned place(unsigned k, unsigned mask, unsigned step) {
    return (step ? item(k) * step : mixed(item(k))) & mask;
}

KERNEL(read_words) {
    unsigned v[4];
    REPEAT(k, 4) v[k] = __ldcg(data + place(k, size, step));
    keep(data, v[0] + v[1] + v[2] + v[3]);
}

KERNEL(write_words) { REPEAT(k, 4) data[place(k, size, step)] = me(); }

KERNEL(add_words) { REPEAT(k, 4) atomicAdd((float*)data + place(k, size, step), 1.0f); }

KERNEL(count_words) { REPEAT(k, 4) atomicAdd(data + place(k, size, step), trips); }

// Every warp reads the same few lines again and again. `size` is zero, which hides that.
KERNEL(read_l1) {
    unsigned sum = 0;
    const unsigned* from = data + threadIdx.x % 32 * step;
    for (unsigned t = 0; t < trips; t++, from += size) REPEAT(k, 16) sum += __ldca(from + k * 32);
    keep(data, sum);
}

KERNEL(read_on_chip) {
    __shared__ volatile unsigned tile[1024];
    REPEAT(k, 4) tile[k * 256 + threadIdx.x] = k;
    __syncthreads();
    unsigned sum = 0;
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 16) sum += tile[k * 32 + threadIdx.x];
    keep(data, sum);
}

template <class T> __device__ void on_chip_atomics(unsigned* data, unsigned step, unsigned trips) {
    __shared__ T tile[512];
    REPEAT(k, 2) tile[k * 256 + threadIdx.x] = 0;
    __syncthreads();
    T* mine = tile + threadIdx.x / 32 * 32 + threadIdx.x % 32 * step;
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 16) atomicAdd(mine + k % 2 * 256, T(trips));
    __syncthreads();
    keep(data, tile[threadIdx.x]);
}

KERNEL(count_on_chip) { on_chip_atomics<unsigned>(data, step, trips); }
KERNEL(add_on_chip) { on_chip_atomics<float>(data, step, trips); }

// Each trip makes 128 operations, in chains that do not wait for each other.
template <int CHAINS, class T, class F> __device__ void chains(unsigned* data, unsigned trips, F f) {
    T x[CHAINS], sum = 0;
    REPEAT(k, CHAINS) x[k] = threadIdx.x + k;
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 128) x[k % CHAINS] = f(x[k % CHAINS]);
    REPEAT(k, CHAINS) sum += x[k];
    keep(data, sum);
}

KERNEL(float32) { chains<8, float>(data, trips, [](float x) { return x * x + 0.25f; }); }
KERNEL(float64) { chains<8, double>(data, trips, [](double x) { return x * x + 0.25; }); }
KERNEL(integer) { chains<8, unsigned>(data, trips, [=](unsigned x) { return x * x + size; }); }
KERNEL(both_kinds) {  // some GPUs issue at their full rate only to two kinds of core
    struct Pair {
        float x;
        unsigned n;
        __device__ Pair(unsigned k = 0) : x(k), n(k) {}
        __device__ void operator+=(Pair other) { x += other.x, n += other.n; }
        __device__ operator unsigned() const { return x + n; }
    };
    chains<4, Pair>(data, trips, [=](Pair p) {
        p.x = p.x * p.x + 0.25f, p.n = __funnelshift_l(p.n, p.n, size);
        return p;
    });
}
KERNEL(one_chain) { chains<1, float>(data, trips, [](float x) { return x * x + 0.25f; }); }
KERNEL(special) {
    chains<8, float>(data, trips, [](float x) {
        asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
        return x;
    });
}

KERNEL(barriers) {
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 16) __syncthreads();
}

// Latency. Each of `size` lines holds the index of a later one, so a load waits for the last.
KERNEL(link_lines) {
    if (me() < size) data[me() * 32] = (me() + step) % size * 32;
    if (me() == 0) data[1] = 0;
}

KERNEL(follow_lines) {
    unsigned at = data[1];  // where the last launch stopped
    for (unsigned t = 0; t < trips; t++) at = __ldca(data + at);
    data[1] = at;
}

KERNEL(follow_on_chip) {
    __shared__ unsigned next[32];
    for (unsigned k = 0; k < 32; k++) next[k] = (k + step) % 32;
    unsigned at = 0;
    for (unsigned t = 0; t < trips; t++) at = next[at];
    keep(data, at);
}

// Runs of `step` neighbouring lanes add to one word.
KERNEL(add_runs) { REPEAT(k, 4) atomicAdd((float*)data + (item(k) / step & size), 1.0f); }

// A new number in each call. Runs of `step` neighbouring lanes have the same numbers.
struct Random {
    unsigned state;
    __device__ Random(unsigned step) : state(mixed(me() / step)) {}
    __device__ unsigned operator()() { return (state = state * 1664525u + 1013904223u) >> 16; }
};

// Constant memory. The mask `size` chooses a part of the table, which holds zeros.
__constant__ unsigned table[16384];

KERNEL(read_constant) {
    Random random(step);
    unsigned sum = 0;
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 8) sum += table[random() & size];
    keep(data, sum);
}

KERNEL(follow_constant) {
    unsigned at = threadIdx.x;
    for (unsigned t = 0; t < trips; t++) at = (at + 16 + table[at]) & size;
    keep(data, at);
}

// The compiler can see that all lanes have the same index, so it uses another kind of load.
KERNEL(read_constant_together) {
    unsigned sum = threadIdx.x;
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 16) sum = sum * sum + table[t * 2 + k * 4];
    keep(data, sum);
}

// Local memory. The mask `size` is 15, which the compiler does not know.
KERNEL(write_local) {
    unsigned own[16];
    Random random(step);
    for (unsigned k = 0; k <= size; k++) own[k] = k;
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 8) own[random() & size] = t;
    keep(data, own[random() & size]);
}

// Each trip makes 32 products of 16 × 8 × 16 numbers in float16, in 8 chains.
KERNEL(tensor) {
#if __CUDA_ARCH__ >= 750
    float c[8][4], sum = 0;
    unsigned x[6];
    REPEAT(k, 6) x[k] = mixed(me() * 6 + k) & 0xBFFFBFFF;  // pairs of numbers between -2 and 2
    REPEAT(k, 32) c[k / 4][k % 4] = k;
    for (unsigned t = 0; t < trips; t++) REPEAT(k, 32) {
        float* d = c[k % 8];
#if __CUDA_ARCH__ >= 800
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                     : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(x[4]), "r"(x[5]));
#else
        REPEAT(h, 2) asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
                                  " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                                  : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                                  : "r"(x[2 * h]), "r"(x[2 * h + 1]), "r"(x[4 + h]));
#endif
    }
    REPEAT(k, 32) sum += c[k / 4][k % 4];
    keep(data, __float_as_uint(sum));
#endif
}
