"""Views of flat buffers, through which kernels get shaped arrays without allocating.

A *batch* is an array of shape (rows, columns, count): one small matrix for each level of a term. The levels run
along the last axis, which is always contiguous, so that arithmetic vectorises across them.
"""

from typing import Any

import numpy as np
from numba import types
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from mmreport.core.jit import intrinsic, part, viewer

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Batch = NDArray[np.float64]
Indices = NDArray[np.uint32]  # unsigned, so that indexing with them needs no test for a negative


def _array(context: Any, builder: Any, result: Any, data: Any, shape: list, steps: list) -> Any:
    view = context.make_array(result)(context, builder)
    size = context.get_constant(types.intp, result.dtype.bitwidth // 8)
    strides = [builder.mul(step, size) for step in steps]
    populate_array(view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return view._getvalue()


@intrinsic
def strided(_: Any, x: Any, at: Any, shape: Any, steps: Any) -> Any:
    """The array of the given shape and steps that starts `at` elements into `x`."""
    result, sizes = types.Array(x.dtype, len(shape), "A"), types.UniTuple(types.intp, len(shape))

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(x)(context, builder, args[0]).data, [args[1]])
        shape, steps = ([builder.extract_value(arg, i) for i in range(result.ndim)] for arg in args[2:])
        return _array(context, builder, result, data, shape, steps)

    return result(x, types.intp, sizes, sizes), build


@intrinsic
def lane(_: Any, x: Any) -> Any:
    """A one-dimensional slice, declared contiguous so that loops over it vectorise."""
    result = types.Array(x.dtype, 1, "C")

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        source = context.make_array(x)(context, builder, args[0])
        return _array(context, builder, result, source.data, [source.nitems], [context.get_constant(types.intp, 1)])

    return result(x), build


@intrinsic
def loose(_: Any, x: Any) -> Any:
    """An array with its layout forgotten, so that the functions it is passed to are compiled only once."""
    result = x.copy(layout="A")
    return result(result), lambda context, builder, signature, args: args[0]


@viewer
def matrix(buffer: Vector, at: int, rows: int, columns: int) -> Matrix:
    """The matrix stored `at` elements into a buffer."""
    return strided(buffer, at, (rows, columns), (columns, 1))


@viewer
def tail(buffer: Vector, at: int) -> Vector:
    """A buffer from `at` onwards. It may begin before the buffer does, if no entry there is touched."""
    return lane(strided(buffer, at, (len(buffer) - at,), (1,)))


@viewer
def batch(buffer: Vector, at: int, rows: int, columns: int, count: int) -> Batch:
    """The batch stored `at` elements into a buffer."""
    return strided(buffer, at, (rows, columns, count), (columns * count, count, 1))


@viewer
def flip(x: Batch) -> Batch:
    """A batch with each of its matrices transposed."""
    return strided(x, 0, (x.shape[1], x.shape[0], x.shape[2]), (x.strides[1] // 8, x.strides[0] // 8, 1))


@viewer
def as_batch(x: Matrix) -> Batch:
    """A matrix as a batch of row vectors."""
    return strided(x, 0, (1, x.shape[0], x.shape[1]), (0, x.strides[0] // 8, 1))


@part
def take(scratch: Vector, rows: int, columns: int, count: int) -> tuple[Batch, Vector]:
    """An uninitialised batch from the front of the scratch space, and the space that is left."""
    size = rows * columns * count
    if size > len(scratch):
        raise MemoryError("a kernel's scratch space is too small")
    return batch(scratch, 0, rows, columns, count), scratch[size:]


@part
def take_matrix(scratch: Vector, rows: int, columns: int) -> tuple[Matrix, Vector]:
    """An uninitialised matrix from the front of the scratch space, and the space that is left."""
    return matrix(scratch, 0, rows, columns), take(scratch, 1, rows, columns)[1]
