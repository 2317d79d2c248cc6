"""SciPy's BLAS and LAPACK, for row-major views inside kernels.

Fortran reads a row-major matrix as its transpose, so its "U" is our lower triangle.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from mmreport.core.jit import intrinsic, part
from mmreport.core.views import Matrix, Vector

_A, _L, _N, _T, _U, _V = b"ALNTUV"

# Calling by symbol, not by address, keeps the kernels cacheable.
for _library, _names in {"blas": "dgemm dsyrk dtrsm", "lapack": "dgesvd dlauum dpotrf dsyev dtrtri"}.items():
    for _name in _names.split():
        binding.add_symbol(f"mmreport_{_name}", get_cython_function_address(f"scipy.linalg.cython_{_library}", _name))


@intrinsic
def _fortran(_: Any, name: Any, arguments: Any) -> Any:
    """Call a routine with every argument by reference, and return its `info`."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def reference(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            wanted = types.float64 if isinstance(kind, types.Float) else types.int32
            return cgutils.alloca_once_value(builder, context.cast(builder, value, kind, wanted))

        info = cgutils.alloca_once_value(builder, cgutils.int32_t(0))
        values = cgutils.unpack_tuple(builder, args[1])
        pointers = [builder.bitcast(p, cgutils.voidptr_t) for p in (*map(reference, arguments, values), info)]
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(
            cgutils.get_or_insert_function(builder.module, signature, f"mmreport_{name.literal_value}"), pointers
        )
        return builder.load(info)

    return types.int32(name, arguments), build


@part
def _layout(x: Matrix) -> tuple[int, int]:
    """Whether Fortran must transpose a view, and its leading dimension."""
    if x.strides[1] == 8:
        return _N, max(x.strides[0] // 8, x.shape[1], 1)
    return _T, max(x.strides[1] // 8, x.shape[0], 1)


@part
def matmul(out: Matrix, left: Matrix, right: Matrix, scale: float, keep: float) -> None:
    """``out = scale * left @ right + keep * out``."""
    (turn_l, step_l), (turn_r, step_r) = _layout(left), _layout(right)
    sizes = out.shape[1], out.shape[0], left.shape[1]
    _fortran("dgemm", (turn_r, turn_l) + sizes + (scale, right, step_r, left, step_l, keep, out, _layout(out)[1]))  # noqa: RUF005


@part
def add_gram(out: Matrix, x: Matrix, scale: float) -> None:
    """Add ``scale * x.T @ x`` to the lower triangle of `out`."""
    turn, step = _layout(x)
    _fortran("dsyrk", (_U, turn, x.shape[1], x.shape[0], scale, x, step, 1.0, out, _layout(out)[1]))


@part
def cholesky(x: Matrix) -> float:
    """Overwrite a lower triangle by its Cholesky factor. Return the log-determinant; NaN unless positive definite."""
    if _fortran("dpotrf", (_U, len(x), x, _layout(x)[1])):
        return np.nan
    logdet = 0.0
    for i in range(len(x)):
        logdet += 2 * np.log(x[i, i])
    return logdet


@part
def cholesky_solve(factor: Matrix, x: Matrix) -> None:
    """Multiply each row of `x` by the inverse of ``factor @ factor.T``."""
    for turn in (_T, _N):
        _fortran("dtrsm", (_L, _U, turn, _N, x.shape[1], len(x), 1.0, factor, _layout(factor)[1], x, _layout(x)[1]))


@part
def invert_lower(x: Matrix) -> None:
    """Invert a lower triangle in place, and clear the upper one."""
    _fortran("dtrtri", (_U, _N, len(x), x, _layout(x)[1]))
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            x[i, j] = 0.0


@part
def cholesky_inverse(x: Matrix) -> None:
    """Overwrite a Cholesky factor by the lower triangle of the inverse of ``x @ x.T``."""
    _fortran("dtrtri", (_U, _N, len(x), x, _layout(x)[1]))
    _fortran("dlauum", (_U, len(x), x, _layout(x)[1]))


@part
def eigen(x: Matrix, values: Vector, scratch: Vector) -> None:
    """Overwrite a symmetric matrix by its eigenvectors, one to a row, in ascending order of `values`."""
    _fortran("dsyev", (_V, _U, len(x), x, _layout(x)[1], values, scratch, min(len(scratch), 40 * len(x))))


@part
def principal_axes(x: Matrix, values: Vector, axes: Matrix, scratch: Vector) -> None:
    """The singular values of a square matrix, which is destroyed, and its left singular vectors as columns."""
    k = len(x)
    _fortran("dgesvd", (_N, _A, k, k, x, k, values, scratch, 1, axes, k, scratch, min(len(scratch), 40 * k)))
