"""A block of a matrix product, held in the processor's vector registers.

BLAS and XLA choose the order of a sum by the matrices' shapes, so a row's result would depend on
its batch. Here the order is fixed. Numba's own loops keep such sums in memory, and are slower.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

ROWS, COLUMNS = 4, 32


@intrinsic
def multiply_block(
    _: Any, rows: Any, matrix: Any, out: Any, row: Any, column: Any, floor: Any
) -> Any:
    """ROWS x COLUMNS of `out` become `max(rows @ matrix[:-1] + matrix[-1], floor)`.

    The arrays are float32 and C-contiguous. `rows` may be wider than the product needs.
    """
    signature = types.none(rows, matrix, out, types.intp, types.intp, types.float32)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        vector, lane = ir.VectorType(ir.FloatType(), COLUMNS), ir.IntType(32)
        left, right, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        row, column, floor = arguments[3:]
        places = [builder.add(row, row.type(each)) for each in range(ROWS)]

        def cell(array: Any, down: Any, across: Any) -> Any:
            start = builder.mul(down, builder.extract_value(array.shape, 1))
            return builder.gep(array.data, [builder.add(start, across)])

        def stretch(array: Any, down: Any) -> Any:
            return builder.bitcast(cell(array, down, column), vector.as_pointer())

        def repeated(number: Any) -> Any:
            first = builder.insert_element(vector(None), number, lane(0))
            return builder.shuffle_vector(first, first, ir.VectorType(lane, COLUMNS)(None))

        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{COLUMNS}f32"
        )
        depth = builder.sub(builder.extract_value(right.shape, 0), row.type(1))
        biases = builder.load(stretch(right, depth), align=4)
        sums = [cgutils.alloca_once_value(builder, biases) for _ in places]
        with cgutils.for_range(builder, depth) as loop:
            weights = builder.load(stretch(right, loop.index), align=4)
            for place, total in zip(places, sums, strict=True):
                factor = repeated(builder.load(cell(left, place, loop.index)))
                builder.store(
                    builder.call(multiply_add, [factor, weights, builder.load(total)]), total
                )
        for place, total in zip(places, sums, strict=True):
            value, least = builder.load(total), repeated(floor)
            value = builder.select(builder.fcmp_ordered("<", value, least), least, value)
            builder.store(value, stretch(result, place), align=4)

    return signature, generate
