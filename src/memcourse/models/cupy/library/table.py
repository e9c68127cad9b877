"""The routines of CuPy that have a twin in NumPy. The contract tests check this table against CuPy.

A heading gives the kind of its routines, and whether they make Python wait: yes, no, or by their
rule in `waiting.py`. The kinds are:

- view: it gives a view where it can, and otherwise a copy.
- pass: a kernel that takes the time to move its bytes.
- store: the same, and it changes its first argument.
- library: an algorithm whose time its bytes do not give.

A row gives names, and then CuPy's parameters. NumPy gets those after `|` by name. The model refuses
one that ends in `!`. CuPy itself uploads a NumPy array for one that starts with `+`, and also a
list for one that starts with `^`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

_TEXT = """\
[view no]
array_split split: ary indices_or_sections axis
atleast_1d atleast_2d atleast_3d: ^*arys
broadcast_arrays: ^*args
broadcast_to: array shape
diag: ^v k
diagonal: a offset axis1 axis2
dsplit hsplit vsplit: ary indices_or_sections
expand_dims flip squeeze: a axis
fliplr flipud linalg.matrix_transpose: a
imag real: ^val
matrix_transpose: x
moveaxis: a source destination
permute_dims transpose: a axes
ravel: a order
reshape: a newshape order | copy
rollaxis: a axis start
rot90: a k axes
swapaxes: a axis1 axis2

[pass no]
all any amax amin max min ptp: a axis out keepdims
argmax argmin nanargmax nanargmin: a axis | dtype! out keepdims
sum prod mean nansum nanprod nanmean: a axis dtype out keepdims
std var nanstd nanvar: a axis dtype out ddof keepdims
count_nonzero: a axis
cumsum cumprod nancumsum nancumprod: a axis dtype out
allclose isclose: ^a ^b rtol atol equal_nan
array_equiv: a1 a2
angle: z deg
around round: +a decimals out
clip: a a_min a_max out
nan_to_num: x copy nan posinf neginf
isneginf isposinf: x out
fix i0 sinc: x
iscomplex isreal: ^x
append: ^arr ^values axis
column_stack: tup
dstack: +tup
concatenate concat stack: tup axis out | dtype casting
hstack vstack: +tup | dtype casting
diagflat: +v k
diff: ^a n axis prepend append
ediff1d: arr to_end to_begin
trapezoid: y x dx axis
eye: N M k dtype order
identity: n dtype
tri: N M k dtype
tril triu: ^m k
indices: dimensions dtype
logspace: start stop num endpoint base dtype axis
meshgrid: *xi | indexing sparse copy
bartlett blackman hamming hanning: M
kaiser: M beta
outer: a b out
kron vdot: a b
cross: ^a ^b axisa axisb axisc axis
vander: ^x N increasing
pad: array pad_width mode | constant_values end_values stat_length reflect_type
resize: ^a new_shape
roll: a shift axis
tile: ^A reps
take: a +indices axis out
take_along_axis: a +indices axis
select: condlist choicelist default
trace: a offset axis1 axis2 dtype out
packbits unpackbits: a axis bitorder
diag_indices: n ndim
unwrap: ^p discont axis | period
linalg.norm: +x ord axis keepdims
linalg.cross: +x1 +x2 | axis
fft.fftshift fft.ifftshift: ^x axes
fft.fftfreq fft.rfftfreq: n d

[pass yes]
diag_indices_from: arr
nanmax nanmin: a axis out keepdims
bincount: x weights minlength
compress: ^condition a axis out
extract: ^condition a
delete: arr +indices axis
choose: a choices out mode
trim_zeros: filt trim
unravel_index: indices dims order
tril_indices triu_indices: n k m
tril_indices_from triu_indices_from: arr k

[pass rule]
ravel_multi_index: multi_index dims mode order
real_if_close: a tol
argwhere flatnonzero nonzero: a
where: condition x y
repeat: a repeats axis
arange: start stop step | dtype
linspace: start stop num endpoint | retstep! dtype axis
array_equal: a1 a2 equal_nan
average: ^a axis ^weights returned | keepdims
gradient: ^f +*varargs | axis edge_order
ix_: ^*args

[store no]
fill_diagonal: a val wrap
put: a ^ind ^v mode
put_along_axis: arr +indices ^values axis

[store yes]
place: arr ^mask ^vals

[store rule]
putmask: a mask values

[library no]
dot: a b out
matmul: x1 x2 out | dtype
inner linalg.solve: a b
tensordot linalg.tensorsolve: a b axes
einsum: +*operands | dtype optimize
sort argsort: a axis | kind
lexsort: keys
partition: a kth axis
sort_complex linalg.cholesky linalg.det linalg.slogdet linalg.inv: a
median nanmedian: a axis out overwrite_input keepdims
searchsorted: a v side sorter
digitize: x bins right
interp: x xp fp left right period
isin: element test_elements assume_unique invert
convolve correlate: a v mode
cov: +a y rowvar bias ddof fweights aweights | dtype
corrcoef: +a y rowvar | bias! ddof! dtype
polyval: p ^x
polyadd polysub: a1 a2
linalg.matmul: x1 x2
linalg.matrix_power: M n
linalg.qr: a mode
linalg.tensorinv: a ind
fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft: a n axis norm
fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn: a s axes norm

[library yes]
argpartition: a kth axis
histogram2d: x y bins range | weights density
intersect1d: +arr1 +arr2 assume_unique return_indices
setdiff1d setxor1d: +ar1 +ar2 assume_unique
union1d: arr1 arr2
polymul: a1 a2
polyfit: x y deg rcond full w cov
linalg.eigh linalg.eigvalsh: a UPLO
linalg.svd: a full_matrices compute_uv
linalg.pinv: a rcond
linalg.lstsq: a b rcond
linalg.matrix_rank: M tol
linalg.cond: ^x p
linalg.eig linalg.eigvals: a

[library rule]
histogram: x +bins range | density weights
unique: +ar return_index return_inverse return_counts axis | equal_nan
percentile quantile: a +q axis out | overwrite_input method keepdims interpolation!
"""
_RANDOM_STATE = """\
[pass no]
beta: ^a ^b size dtype
binomial: ^n ^p size dtype
chisquare standard_t: ^df size dtype
dirichlet: ^alpha size dtype
f: ^dfnum ^dfden size dtype
gamma: ^shape ^scale size dtype
geometric: ^p size dtype
gumbel laplace logistic normal: ^loc ^scale size dtype
hypergeometric: ^ngood ^nbad ^nsample size dtype
lognormal: ^mean ^sigma size dtype
pareto: ^a size dtype
poisson: ^lam size dtype
random_sample standard_cauchy standard_exponential standard_normal: size dtype
standard_gamma: ^shape size dtype
uniform: ^low ^high size dtype
vonmises: ^mu ^kappa size dtype
wald: ^mean ^scale size dtype
permutation: a
multivariate_normal: ^mean ^cov size check_valid tol method dtype

[pass yes]
exponential rayleigh: ^scale size dtype
logseries: ^p size dtype
negative_binomial: ^n ^p size dtype
noncentral_chisquare: ^df ^nonc size dtype
noncentral_f: ^dfnum ^dfden ^nonc size dtype
power weibull zipf: ^a size dtype
triangular: ^left ^mode ^right size dtype

[pass rule]
randint: ^low ^high size dtype
choice: ^a size replace ^p
"""
_GENERATOR = """\
[pass no]
beta: a b size dtype
binomial: n p size
chisquare: df size
exponential: scale size
f: dfnum dfden size
gamma: shape scale size
geometric: p size
hypergeometric: ngood nbad nsample size
poisson: lam size
random standard_normal: size dtype out
standard_exponential: size dtype method out
standard_gamma: shape size dtype out
uniform: low high size dtype

[pass rule]
integers: low high size dtype endpoint
"""
# Each is a pass that does not wait. CuPy has these methods of theirs, and `outer`.
UFUNCS = """abs absolute acos acosh add arccos arccosh arcsin arcsinh arctan arctan2 arctanh asin
asinh atan atan2 atanh bitwise_and bitwise_count bitwise_invert bitwise_left_shift bitwise_not
bitwise_or bitwise_right_shift bitwise_xor cbrt ceil conj conjugate copysign cos cosh deg2rad
degrees divide divmod equal exp exp2 expm1 fabs float_power floor floor_divide fmax fmin fmod frexp
gcd greater greater_equal heaviside hypot invert isfinite isinf isnan lcm ldexp left_shift less
less_equal log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or logical_xor
maximum minimum mod modf multiply negative nextafter not_equal positive pow power rad2deg radians
reciprocal remainder right_shift rint sign signbit sin sinh sqrt square subtract tan tanh
true_divide trunc""".split()
UFUNC_METHODS = {
    "reduce": ("add", "multiply"),
    "accumulate": ("add", "multiply"),
    "reduceat": ("add",),
    "at": ("add", "subtract", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor"),
}
# An array's method that is the routine of the same name.
METHODS = """all any argmax argmin argpartition argsort choose cumprod cumsum
diagonal dot max mean min nonzero prod ptp put ravel repeat round searchsorted squeeze std sum
swapaxes take trace var""".split()
# Given a NumPy array, these leave it on the host, and return what NumPy returns.
ALSO_ON_HOST = """amax amin argsort clip diagonal flip fliplr flipud matrix_transpose max mean min
partition permute_dims prod ravel repeat reshape rot90 sort squeeze std sum swapaxes trace transpose
var""".split()
# These look only at shapes, types and addresses.
QUESTIONS = """can_cast common_type iscomplexobj isfortran isrealobj isscalar may_share_memory ndim
result_type shape size""".split()
# NumPy does these on the host, before an upload or after a download.
LOADING = "frombuffer fromfile fromfunction fromiter genfromtxt load loadtxt".split()
SAVING = "array2string array_repr array_str save savetxt savez savez_compressed".split()
# CuPy's names for NumPy's own objects.
SAME = """bool bool_ broadcast_shapes byte cdouble complex128 complex64 complexfloating csingle
double dtype e euler_gamma finfo float16 float32 float64 floating generic get_printoptions half
iinfo index_exp inexact inf int16 int32 int64 int8 intc integer isdtype issubdtype iterable longlong
nan ndindex newaxis number pi printoptions promote_types s_ set_printoptions short signedinteger
single ubyte uint16 uint32 uint64 uint8 uintc ulonglong unsignedinteger ushort uint uintp""".split()


class Twin(NamedTuple):
    path: str  # such as "linalg.norm"
    kind: str
    waits: str
    parameters: tuple[str, ...]


def _rows(text: str) -> Iterator[Twin]:
    kind = waits = ""
    for line in filter(None, text.splitlines()):
        paths, is_row, parameters = line.partition(":")
        if is_row:
            yield from (Twin(path, kind, waits, (*parameters.split(),)) for path in paths.split())
        else:
            kind, waits = line.strip("[]").split()


TWINS, RANDOM_STATE, GENERATOR = (
    {twin.path: twin for twin in _rows(text)} for text in (_TEXT, _RANDOM_STATE, _GENERATOR)
)
_LIBRARY = {path.rpartition(".")[2] for path, twin in TWINS.items() if twin.kind == "library"}


def is_library(function: Any) -> bool:
    """Whether a function that is given to `compute` takes a time that its bytes do not give."""
    return getattr(function, "__name__", "") in _LIBRARY
