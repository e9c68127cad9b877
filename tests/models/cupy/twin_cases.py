"""Calls that must end alike in the model and in CuPy, for each routine and each kind of kernel.

`outcome` runs one, and `differences` compares two outcomes.
"""

import ast
import ctypes
import linecache
import warnings
from contextlib import nullcontext

import numpy as np

from memcourse import modelled_gpu
from memcourse.models.cupy.library import table

INPUTS = {
    "a": np.array([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]]),
    "b": np.array([[2, 7, 1, 8], [2, 8, 1, 8], [2, 8, 4, 5]]),
    "s": np.array([[9, 1, 2], [1, 7, 3], [2, 3, 8]]),  # symmetric, and positive definite
    "v": np.array([4, 1, 3, 1, 5, 9]),
    "w": np.array([1, 2, 4, 5, 7, 8]),
    "u": np.array([2, 1, 3]),
}
FIXED = {"k": np.array([2, 0, 1, 1]), "m": INPUTS["a"] > 3, "z": INPUTS["v"] * np.complex64(1 + 2j)}


def _each(text, prefix="cupy."):
    """A line `names: first; second` calls each of the names with each list of arguments."""
    rows = (line.split(": ", 1) for line in text.strip().splitlines())
    return [
        f"{prefix}{name}({given})"
        for names, lists in rows
        for name in names.split()
        for given in lists.split("; ")
    ]


ROUTINES = _each("""
array_split split hsplit: v, 2
vsplit: a, [1]
dsplit: a[None], 2
atleast_1d atleast_2d atleast_3d: v; v, a
broadcast_arrays: a, a[0]
broadcast_to: u, (2, 3)
diag: u; a, 1
diagonal fliplr flipud flip matrix_transpose linalg.matrix_transpose transpose permute_dims: a
ravel rot90 squeeze tril triu trace diagflat: a
ravel_multi_index: (k, k), (3, 3), 'raise'
allclose append: a.tolist(), b.get()
sum cumsum: a.get(); a.tolist()
hstack concatenate: [a, b.get()]
real imag angle iscomplex isreal real_if_close sort_complex: z; v
expand_dims rollaxis: a, 1
moveaxis swapaxes: a, 0, 1
reshape resize: a, (2, 6)
all any amax amin max min ptp argmax argmin nanargmax nanargmin sum prod mean nansum: a
nanprod nanmean std var nanstd nanvar count_nonzero cumsum cumprod nancumsum nancumprod: a
nanmax nanmin median nanmedian average sort argsort unique: a
sum argmax std cumsum median sort argsort count_nonzero average: a, 0
sum: a, 1, None, None, True; a, where=m; a, initial=1; a, dtype=float
argmax: a, 1, None, None, True
average: v, weights=w
allclose isclose array_equiv array_equal append vdot inner kron isin: a, b
around round: a / 3, 1
clip: a, 2, 5; a, None, b
nan_to_num isneginf isposinf fix i0 sinc diff ediff1d trapezoid unwrap gradient vander: v
gradient: a; v, w
column_stack dstack concatenate concat stack hstack vstack: [a, b]
eye identity tri diag_indices tril_indices triu_indices bartlett blackman hamming hanning: 4
tril_indices_from triu_indices_from diag_indices_from: s
indices: (2, 3)
logspace linspace: 0, 2, 5
arange: 5; 1, 2, 0.25; 5, dtype='f'
meshgrid outer convolve correlate polyval polyadd polysub polymul: u, v
kaiser: 5, 2.0
cross linalg.cross: u, s[0]
pad: a, 1; v, 2, 'edge'; v, 1, constant_values=7
roll tile repeat: a, 2
take: a, k; a, [1, 20]; a, k, 1; a, k, mode='clip'
take_along_axis: a, k[None], 1
select: [m, ~m], [a, b]
packbits: m
unpackbits: k.astype('B')
linalg.norm: a; a, 1, 0
fft.fftshift fft.ifftshift: a
fft.fftfreq fft.rfftfreq: 6
bincount: k; k, a[0]
compress: m[0], a, 1
extract: m, a
delete: v, k
choose: k, a
trim_zeros: v - 4
unravel_index: k, (2, 2)
ravel_multi_index: (k, k), (3, 3)
argwhere flatnonzero nonzero where: m
where: m, a, 0; m, 1, 2.5
ix_: k, k; k, m[0]
dot matmul linalg.matmul: a, b.T
tensordot: a, b
einsum: 'ij,kj->ik', a, b; 'ii', s
lexsort cov corrcoef: a
searchsorted: w, v
digitize: v, w
interp: v, w, v
linalg.solve linalg.tensorsolve: s, u
linalg.cholesky linalg.det linalg.slogdet linalg.inv linalg.eigvalsh linalg.pinv: s
linalg.matrix_rank linalg.cond: s
linalg.matrix_power: s, 3
linalg.tensorinv: s, 1
linalg.lstsq: a.T, b[0], None
fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft fft.fft2 fft.ifft2 fft.rfft2: a
fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn: a
histogram: v; v, w; v, 4, (0, 8); v, 3, density=True
histogram2d: v, w, 2
intersect1d setdiff1d setxor1d union1d: v, w
polyfit: w, v, 1
unique: v, True, True, True
percentile: a, 30; a, [10, 50], 0; a, u
quantile: a, 0.3
""")
ROUTINES += [  # a sign, or an order, is the library's own choice in the first ones
    *(f"[abs(x) for x in cupy.linalg.{name}(s)]" for name in ("eigh", "svd", "qr")),
    *("cupy.linalg.eigvals(s).prod()", "x, y = cupy.linalg.eig(s); x.sum(), abs(y).sum()"),
    *("cupy.apply_along_axis(cupy.sort, 0, a)", "cupy.apply_along_axis(cupy.sum, 1, a)"),
    *("cupy.partition(v, 2)[2]", "v[cupy.argpartition(v, 2)[2]]", "v.partition(2); v[2]"),
    *("cupy.fill_diagonal(a, 0); a", "cupy.put(v, k + 5, 0); v", "cupy.putmask(a, m, b); a"),
    *("cupy.put_along_axis(a, k[None], 0, 1); a", "cupy.place(a, m, u); a", "a.sort(); a"),
    *("cupy.add.reduce(a)", "cupy.multiply.accumulate(a)", "cupy.add.reduceat(v, [0, 2])"),
    *("cupy.subtract.outer(u, v)", "cupy.maximum.reduce(a)", "np.add.reduce(a)", "np.mean(a)"),
    *(f"cupy.{name}.at(v, k, 3); v" for name in table.UFUNC_METHODS["at"]),
    *("cupy.maximum.at(k, k, 1); k", "cupy.add.at(k, k, 1); k", "cupy.add(a, b, where=m)"),
    *("cupy.mgrid[:2, :3]", "cupy.ogrid[:2, :3]", "cupy.r_[u, v]", "cupy.c_[v, w]", "a.mT"),
    *("divmod(a, 2)", "z.real = 0; z", "a.shape = (2, 6); a", "a.clip(max=3)", "z.conj()"),
    *("a.compress(m[0], 1)", "a.argsort(0)", "a.std(ddof=1)", "w.searchsorted(v)", "a.ptp()"),
    *("cupy.array([[v[0], v[1]]])", "cupy.result_type(a, 'd').name, cupy.ndim(a), cupy.shape(a)"),
    *("cupy.fromiter(range(3), 'f')", "cupy.array_str(u)", "cupy.linalg.inv(a)"),
    *("cupy.testing.shaped_arange((2, 3))", "cupy.testing.shaped_random((2,), dtype='F')"),
    *("cupy.testing.assert_allclose(a, b)", "cupy.testing.assert_array_equal(a, a.get())"),
    "class A: __cuda_array_interface__ = a.T.__cuda_array_interface__\ncupy.asarray(A())[0] = 0; a",
    "{k: v for k, v in a.T.__cuda_array_interface__.items() if k not in ('data', 'stream')}",
    "with cupyx.profiler.time_range('x'): cupy.cuda.nvtx.RangePush('y'); cupy.cuda.nvtx.RangePop()",
    "with cupyx.profiler.time_range('x', sync=True): pass",
]
UFUNCS = [
    f"cupy.{name}({'a, b' if getattr(np, name).nin == 2 else 'a'})"
    for name in table.UFUNCS
    if getattr(np, name).__name__ == name
]
_DRAWS = """
beta f gamma gumbel laplace logistic normal lognormal uniform vonmises wald: 1, 2, 5
noncentral_chisquare: 1, 2, 5
binomial negative_binomial: 4, 0.5, 5
chisquare standard_t pareto poisson standard_gamma exponential rayleigh power weibull zipf: 2, 5
dirichlet: u, 5
geometric logseries: 0.5, 5
hypergeometric noncentral_f triangular: 2, 3, 4, 5
random_sample standard_cauchy standard_exponential standard_normal rand randn: 5; 5, dtype='f'
normal: a; size=(2, 3), dtype='f'
permutation: 5; a
multivariate_normal: u, s, 5
randint: 10, size=5; 8, size=5, dtype='i'; 3
choice: 5, 3; 4, 3; v, 3, False; 2, 3, p=[0.5, 0.5]
"""
_GENERATED = """
beta f gamma uniform: 1, 2, 5
binomial: 4, 0.5, 5
chisquare exponential poisson standard_gamma: 2, 5
geometric: 0.5, 5
hypergeometric: 2, 3, 4, 5
random standard_normal standard_exponential: 5; 5, 'f'
integers: 10, size=5
"""
RANDOM = _each(_DRAWS, "cupy.random.") + _each(_GENERATED, "rng.")  # values are not compared

_ELEMENTWISE = """
'T x, T y', 'T z', 'z = (x - y) * (x - y)' | a, b; a.T, a[:, 0]; a, 2.5; a, b, b; a, m; a, v; a
'T x, raw T y', 'T z', 'z = x + y[_ind.size() - i - 1]' | a, b.T
'raw T y', 'raw T z', 'z[i] = y[i + 1]' | v, size=5; v, w
'float64 x', 'int64 z', 'z = x' | a; a.astype('d')
'T x', 'int64 z', 'z = _ind.get()[0]', reduce_dims=False | a
'T x', 'int64 z', 'z = _ind.get()[0]' | a; a.T; a[:, :2]; a[:, None]
'T x, int32 n', 'T p, T q', 'p = twice(x); q = n', preamble=\
'__device__ T twice(T x) { return 2 * x; }' | a, 7
'T x', 'T z', 'z = x * x + x' | z; a.astype('e'); a[0, 0]; a[:0]; a.get()
'T x', 'raw T z', 'atomicAdd(&z[0], x); atomicMax(&z[1], x)' | a, u
'T x', 'U z', 'z = x' | a; a, a.astype('d')
"""
_REDUCTIONS = """
'T x', 'T y', 'x * x', 'a + b', 'y = a', '0' | a; a, axis=1; a.T, axis=0, keepdims=True; \
a, axis=1, out=u; a[:0]; cupy.ones(9000)
'T x, bool p', 'float64 y', 'p ? x : 0', 'a + b', 'y = a / _in_ind.size()', '0' | a, m; \
a, m[0], axis=0
'T x', 'T y', 'x', 'max(a, b)', 'y = a', '-1', reduce_type='double' | a[None], axis=(0, 2)
"""
_FUSED = """
return cupy.sqrt(x * x + y) * 2 | a, b; a, a[0]; a, 2.5; a, np.float64(2); 1, 2; a, b.get(); a, y=b
return x + 1, x > y | a, b
x += y | a, b
y[...] = x * 2; return y | a, b
cupy.add(x, 1, out=y) | a, b
return cupy.sum(x * y, axis=1) + 1 | a, b
return (x * y).max() | a, b
return x - x.sum(axis=0) | a, b
return x[1:] - x[:-1] | v, w
return cupy.where(x > y, x, 0).astype('d') | a, b
return cupy.clip(x, 2, y) | a, 5
return x * (y * 2) | a, 2.5; a, 0.1; a, 100
return x[::-1] * (y * 2) | a, 0.1
return x if x > y else y | a, b
return x / x.shape[0] | a, b
return cupy.mean(x) | a, b
return x.sum(keepdims=True) | a, b
return x @ y | s, s
return x + b | a, b
return abs(x) | a, b
return 2 ** x | a, b
return x.T | a, b
return np.sqrt(x) | a, b
x[0] = 1 | a, b
return cupy.cumsum(x) | a, b
"""
_JIT = """
y[i] = x[i] * 0.1 + n | v, w.astype('d'), 2; v, w.astype('d'), 0.1
y[i] = i - 1 | v, w.astype('d'), 0
y[i] = (cupy.int32(i) - 3) // 2 * 10 + (cupy.int32(i) - 3) % 4 | v, w, 0
y[i] = i / n | v, w.astype('d'), 3
y[i] = cupy.sqrt(x[i]) + max(x[i], n) ** 2 | v, w.astype('d'), 3
y[i] = x[i // 3, i % 3] + x[1][2] + x.shape[1] + len(x) + x.size | a.T, w, 0
y[i] = x[i] if i > 1 and not i == 4 else -1 | v, w, 0
t = x[0]\\n for j in range(i, n, 2): t += x[j]\\n y[i] = t | v, w, 6
t = jit.shared_memory(cupy.float32, 6)\\n t[i] = x[i]\\n \
jit.syncthreads()\\n y[i] = t[5 - i] | v, w.astype('f'), 0
jit.atomic_add(y, i % 2, x[i]) | v, w, 0
p, q = jit.grid(2)\\n y[p] = jit.shfl_xor_sync(0x3F, x[p], 1) + q | v, w, 0
t = 0\\n t += 0.5\\n y[i] = t | v, w, 0
y[i] = x[i] * 1.5 | k.repeat(2), k.repeat(2), 0
"""


def _kernels(text, form):
    rows = (line.replace("\\n", "\n").split(" | ") for line in text.strip().splitlines())
    return [form.format(code, given) for code, lists in rows for given in lists.split("; ")]


KERNELS = [
    *_kernels(_ELEMENTWISE, "cupy.ElementwiseKernel({})({})"),
    *_kernels(_REDUCTIONS, "cupy.ReductionKernel({})({})"),
    *_kernels(_FUSED, "@cupy.fuse()\ndef f(x, y): {}\nf({}), a, b"),
    "cupy.fuse(lambda x: x + 1)(a)",
    "@cupy.fuse\ndef f(x): return x * c\nc = 2; f(a); c = 3; f(b)",
    *_kernels(
        _JIT,
        "from cupyx import jit\n@jit.rawkernel()\ndef f(x, y, n):\n i = jit.threadIdx.x\n {}\n"
        "given = {}\nf[1, 6](*given); given[1]",
    ),
    "c = 'template <class T> __global__ void f(T* x) { x[threadIdx.x] *= 2; }'\n"
    "g = cupy.RawModule(code=c, name_expressions=['f<double>']).get_function('f<double>')\n"
    "d = v.astype('d'); g((1,), (6,), (d,)); d",
    'c = \'__constant__ int t[2] = {1, 2}; __device__ int n = 5; extern "C" __global__ void f() '
    "{ n += t[0] + t[1]; }'\nc += f' // {v.dtype}'\n"  # equal modules share their variables
    "d = cupy.RawModule(code=c); g = cupy.RawModule(code=c).get_function('f')\n"
    "t, n = cupy.ndarray(2, 'i', d.get_global('t')), cupy.ndarray(1, 'i', d.get_global('n'))\n"
    "g((1,), (1,), ()); t[0] = 10; g((1,), (1,), ()); t, n",
    "cupy.RawModule(code='extern \"C\" __global__ void f() {}').get_function('g')",
]
POOLS = [
    "p = cupy.cuda.MemoryPool(); p.set_limit(2048); p.malloc(1024); x = p.malloc(1536)\n"
    "p.total_bytes()",
    "p = cupy.cuda.MemoryPool(); p.set_limit(2048); p.malloc(2048); x = p.malloc(9), p.malloc(9)\n"
    "x = x[1]\ntry: p.malloc(1536)\nexcept MemoryError as e: x = str(e)\nx",
    "seen = []\nclass H(cupy.cuda.MemoryHook): pass\n"
    "for n in [n for n in dir(H) if n.endswith('process')]:\n"
    " setattr(H, n, lambda _, n=n, **f: seen.append((n, f['mem_size'], sorted(f))))\n"
    "with H(): p = cupy.cuda.MemoryPool(); p.malloc(9); p.malloc(7)\nstr(seen)",
]
CASES = [*POOLS, *KERNELS, *ROUTINES, *RANDOM, *UFUNCS]


def _run(case, names):
    """Run the statements, and return the value of the last one if it is an expression."""
    file = f"<case {hash(case)}>"
    linecache.cache[file] = len(case), None, case.splitlines(True), file
    tree = ast.parse(case)
    last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, file, "exec"), names)
    return eval(compile(ast.Expression(last), file, "eval"), names) if last else None


def _on_host(value):
    if isinstance(value, list | tuple):
        return [_on_host(each) for each in value]
    return value.get() if hasattr(value, "set") else repr(value)


def _delay(stream):
    """Keep a stream of a real GPU busy for 80 ms, with a function that sleeps on the host."""
    sleep = ctypes.cast(ctypes.CDLL(None).usleep, ctypes.c_void_p)
    given = ctypes.c_void_p(stream.ptr), sleep, ctypes.c_void_p(80_000)
    assert ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc(*given) == 0


def outcome(case, dtype, where):
    """The result or the name of the error, and whether Python waited. The inputs have `dtype`."""
    with modelled_gpu() if where == "model" else nullcontext(), warnings.catch_warnings():
        import cupy
        import cupyx
        import cupyx.profiler

        warnings.simplefilter("ignore")
        inputs = {name: values.astype(dtype) for name, values in INPUTS.items()} | FIXED
        names = dict(np=np, cupy=cupy, cupyx=cupyx, __name__="case")
        names |= {"rng": cupy.random.default_rng(0)} if "rng" in case else {}
        with cupy.cuda.Stream() as stream:
            names |= {name: cupy.asarray(values) for name, values in inputs.items()}
            try:
                result = _on_host(_run(case, names))  # this also compiles, and fills the pools
            except Exception as error:
                return {"error": type(error).__name__, "message": str(error)}
            if case in POOLS or case in KERNELS:  # loading new code may wait
                return {"result": result}
            cupy.zeros(1) if where == "model" else _delay(stream)
            event = stream.record()
            _run(case, names)
            waits = event.done
            stream.synchronize()
    return {"result": result, "waits": waits}


def _unlike(ours, theirs, compares_values):
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return any(_unlike(*pair, compares_values) for pair in zip(ours, theirs, strict=True))
    if not isinstance(ours, np.ndarray) or not isinstance(theirs, np.ndarray):
        return type(ours) is not type(theirs) or isinstance(ours, list) or ours != theirs
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return True
    return compares_values and not np.allclose(ours, theirs, 1e-4, 1e-5, equal_nan=True)


def differences(case, ours, theirs):
    """The keys in which two outcomes differ. Any two errors are alike."""
    if "error" in ours or "error" in theirs:
        return ["error"] * (("error" in ours) != ("error" in theirs))
    found = ["result"] * _unlike(ours["result"], theirs["result"], case not in RANDOM)
    return found + ["waits"] * (ours.get("waits") != theirs.get("waits"))
