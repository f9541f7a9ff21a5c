"""A numba type for vectors of 16 numbers. This is the only module that writes LLVM code.

Kernels use the ordinary operators on lanes, and a scalar operand is broadcast to every lane.
A *tile* is several vectors that stay in registers together; a single vector broadcasts over it.
Loads and stores do not check bounds.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from cogsim.core.simd.buffers import LANE_COUNT

_LLVM_ELEMENT_TYPES = {
    types.float32: ir.FloatType(),
    types.uint32: ir.IntType(32),
    types.boolean: ir.IntType(1),
}
_INDEX_TYPE = ir.IntType(32)

# numba's annotation includes the `typing_context` parameter, which callers do not pass.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """The numba type of `row_count` vectors of float32, uint32 or Boolean elements."""

    def __init__(self, dtype: Any, row_count: int = 1) -> None:
        self.dtype, self.row_count = dtype, row_count
        super().__init__(f"Lanes({dtype}, {row_count})")

    @property
    def vector_type(self) -> ir.VectorType:
        return ir.VectorType(_LLVM_ELEMENT_TYPES[self.dtype], LANE_COUNT)

    def pack(self, builder: Any, rows: Sequence[Any]) -> Any:
        return rows[0] if self.row_count == 1 else cgutils.pack_array(builder, rows)

    def unpack(self, builder: Any, value: Any) -> list[Any]:
        return (
            [value] if self.row_count == 1 else cgutils.unpack_tuple(builder, value, self.row_count)
        )


@register_model(Lanes)
class _LanesDataModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        llvm_type = (
            lanes.vector_type
            if lanes.row_count == 1
            else ir.ArrayType(lanes.vector_type, lanes.row_count)
        )
        super().__init__(manager, lanes, llvm_type)


FLOAT_LANES = Lanes(types.float32)
UINT_LANES = Lanes(types.uint32)
MASK_LANES = Lanes(types.boolean)


def _emit_shuffle(builder: Any, a: Any, b: Any, lane_indices: Sequence[int]) -> Any:
    return builder.shuffle_vector(
        a, b, ir.Constant(ir.VectorType(_INDEX_TYPE, len(lane_indices)), list(lane_indices))
    )


def _emit_broadcast(builder: Any, scalar: Any, lane_count: int = LANE_COUNT) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lane_count), ir.Undefined)
    return _emit_shuffle(
        builder, builder.insert_element(empty, scalar, _INDEX_TYPE(0)), empty, [0] * lane_count
    )


def _build_intrinsic_emitter(intrinsic_name: str) -> Callable[..., Any]:
    def emit_call(builder: Any, *operands: Any) -> Any:
        signature = ir.FunctionType(
            FLOAT_LANES.vector_type, [FLOAT_LANES.vector_type] * len(operands)
        )
        function = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.{intrinsic_name}.v16f32"
        )
        return builder.call(function, operands)

    return emit_call


# Lanewise operations


def _register_lanewise_function(
    function: Any, arity: int, emitters: dict[Any, Any], result_dtype: Any = None
) -> Any:
    """Register `function` for lanes. `emitters` maps a dtype to the emitter for one vector."""

    def infer_common_type(operands: Sequence[Any]) -> Lanes | None:
        lanes = [operand for operand in operands if isinstance(operand, Lanes)]
        dtypes = [dtype for dtype in emitters if any(operand.dtype == dtype for operand in lanes)]
        if not lanes:
            return None
        return Lanes((dtypes or list(emitters))[0], max(operand.row_count for operand in lanes))

    def infer_result_type(*operands: Any) -> Lanes | None:
        common_type = infer_common_type(operands)
        return common_type and Lanes(result_dtype or common_type.dtype, common_type.row_count)

    typers: dict[int, Any] = {
        1: lambda a: infer_result_type(a),
        2: lambda a, b: infer_result_type(a, b),
        3: lambda a, b, c: infer_result_type(a, b, c),
    }
    type_callable(function)(lambda context: typers[arity])

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common_type = infer_common_type(signature.args)
        assert common_type is not None
        operands = []
        for operand_type, value in zip(signature.args, values, strict=True):
            if isinstance(operand_type, Lanes):
                rows = operand_type.unpack(builder, value)
            else:
                rows = [
                    _emit_broadcast(
                        builder, context.cast(builder, value, operand_type, common_type.dtype)
                    )
                ]
            operands.append(rows * (common_type.row_count // len(rows)))
        emit = emitters[common_type.dtype]
        return signature.return_type.pack(
            builder, [emit(builder, *row) for row in zip(*operands, strict=True)]
        )

    # One registration for each possible index of the first lanes operand.
    for scalar_operand_count in range(arity):
        lower_builtin(
            function,
            *[types.Number] * scalar_operand_count,
            Lanes,
            *[types.Any] * (arity - scalar_operand_count - 1),
        )(lower_call)
    return function


def _define_lanewise_function(
    name: str, arity: int, emit: Any, operand_dtype: Any = types.float32, result_dtype: Any = None
) -> Any:
    def raise_outside_kernel(*operands: Any) -> Any:
        raise TypeError(f"{name} works only inside a kernel")

    raise_outside_kernel.__name__ = raise_outside_kernel.__qualname__ = name
    return _register_lanewise_function(
        raise_outside_kernel, arity, {operand_dtype: emit}, result_dtype
    )


def _define_operators() -> None:
    float_type = types.float32
    uint_type = types.uint32
    bool_type = types.boolean
    builder_class = ir.IRBuilder
    binary_emitters: dict[str, dict[Any, Any]] = {
        "add": {float_type: builder_class.fadd, uint_type: builder_class.add},
        "sub": {float_type: builder_class.fsub, uint_type: builder_class.sub},
        "mul": {float_type: builder_class.fmul},
        "truediv": {float_type: builder_class.fdiv},
        "and": {uint_type: builder_class.and_, bool_type: builder_class.and_},
        "or": {uint_type: builder_class.or_, bool_type: builder_class.or_},
        "xor": {uint_type: builder_class.xor, bool_type: builder_class.xor},
        "lshift": {uint_type: builder_class.shl},
        "rshift": {uint_type: builder_class.lshr},
    }
    for name, emitters in binary_emitters.items():
        _register_lanewise_function(getattr(operator, f"__{name}__"), 2, emitters)
        _register_lanewise_function(getattr(operator, f"__i{name}__"), 2, emitters)
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        comparison_emitters = {
            float_type: lambda builder, a, b, symbol=symbol: builder.fcmp_ordered(symbol, a, b)
        }
        _register_lanewise_function(
            getattr(operator, name), 2, comparison_emitters, result_dtype=bool_type
        )
    _register_lanewise_function(operator.neg, 1, {float_type: builder_class.fneg})
    _register_lanewise_function(operator.invert, 1, {bool_type: builder_class.not_})
    _register_lanewise_function(abs, 1, {float_type: _build_intrinsic_emitter("fabs")})


_define_operators()


def fma(a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, with a single rounding in a kernel. Python may also call it."""
    return a * b + c


_register_lanewise_function(fma, 3, {types.float32: _build_intrinsic_emitter("fma")})
sqrt = _define_lanewise_function("sqrt", 1, _build_intrinsic_emitter("sqrt"))
rint = _define_lanewise_function("rint", 1, _build_intrinsic_emitter("rint"))
where = _define_lanewise_function("where", 3, ir.IRBuilder.select)
minimum = _define_lanewise_function(
    "minimum", 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
)
maximum = _define_lanewise_function(
    "maximum", 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)
to_bits = _define_lanewise_function(
    "to_bits",
    1,
    lambda builder, a: builder.bitcast(a, UINT_LANES.vector_type),
    result_dtype=types.uint32,
)
from_bits = _define_lanewise_function(
    "from_bits",
    1,
    lambda builder, a: builder.bitcast(a, FLOAT_LANES.vector_type),
    types.uint32,
    types.float32,
)
to_float = _define_lanewise_function(
    "to_float",
    1,
    lambda builder, a: builder.sitofp(a, FLOAT_LANES.vector_type),
    types.uint32,
    types.float32,
)


def _build_half_product_emitter(half_index: int) -> Callable[..., Any]:
    def emit_half_product(builder: Any, a: Any, b: Any) -> Any:
        # Even and odd lanes are multiplied separately as 64-bit numbers, as the hardware does.
        wide_type = ir.VectorType(ir.IntType(64), LANE_COUNT // 2)
        a, b = builder.bitcast(a, wide_type), builder.bitcast(b, wide_type)
        low_mask = wide_type([2**32 - 1] * wide_type.count)
        shift = wide_type([32] * wide_type.count)
        even = builder.mul(builder.and_(a, low_mask), builder.and_(b, low_mask))
        odd = builder.mul(builder.lshr(a, shift), builder.lshr(b, shift))
        lane_indices = [
            lane - lane % 2 + half_index + LANE_COUNT * (lane % 2) for lane in range(LANE_COUNT)
        ]
        return _emit_shuffle(
            builder,
            builder.bitcast(even, UINT_LANES.vector_type),
            builder.bitcast(odd, UINT_LANES.vector_type),
            lane_indices,
        )

    return emit_half_product


multiply_low = _define_lanewise_function(
    "multiply_low", 2, _build_half_product_emitter(0), types.uint32
)
multiply_high = _define_lanewise_function(
    "multiply_high", 2, _build_half_product_emitter(1), types.uint32
)


# Constructors


@intrinsic
def fill(typing_context: Any, scalar: Any) -> Any:
    """Broadcast `scalar` to every lane: as float32 for a float, and as uint32 for an integer."""
    lanes = UINT_LANES if isinstance(scalar, types.Integer) else FLOAT_LANES

    def lower_fill(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_broadcast(
            builder, context.cast(builder, values[0], signature.args[0], lanes.dtype)
        )

    return lanes(scalar), lower_fill


@intrinsic
def get_lane_indices(typing_context: Any) -> Any:
    """Return the uint32 vector 0 to 15."""
    return UINT_LANES(), lambda *_: UINT_LANES.vector_type(list(range(LANE_COUNT)))


@intrinsic(prefer_literal=True)
def build_zero_tile(typing_context: Any, row_count: Any) -> Any:
    """Return a tile of zeros. `row_count` must be a compile-time constant."""
    lanes = Lanes(types.float32, row_count.literal_value)
    return lanes(row_count), lambda context, *_: context.get_constant_null(lanes)


@intrinsic
def get_tile_row_count(typing_context: Any, tile: Any) -> Any:
    return types.intp(tile), lambda context, *_: context.get_constant(types.intp, tile.row_count)


# Memory access. An index is a tuple or an integer, and omitted trailing axes are at 0.


def _emit_item_pointers(
    context: Any,
    builder: Any,
    argument_types: Any,
    values: Any,
    item_count: int,
    item_type: Any,
    axis: int = -1,
    has_lane_axis: bool = True,
) -> Iterator[Any]:
    """Yield pointers to `item_count` items, from array[index] along `axis` of the index."""
    (array_type, index_type), (array, index) = argument_types[:2], values[:2]
    if array_type.layout != "C" or array_type.dtype != types.float32:
        raise TypeError("lanes need a contiguous float32 array")
    array = context.make_array(array_type)(context, builder, array)
    typed_indices = [(index, index_type)]
    if isinstance(index_type, types.Tuple | types.UniTuple):
        typed_indices = list(
            zip(cgutils.unpack_tuple(builder, index), index_type.types, strict=True)
        )
    indices = [
        context.cast(builder, value, value_type, types.intp) for value, value_type in typed_indices
    ]
    shape, index_constant = cgutils.unpack_tuple(builder, array.shape), indices[0].type
    padding = [index_constant(0)] * (len(shape) - len(indices))
    if padding and has_lane_axis:
        # A constant length for the lane axis makes addressing cheap.
        shape[-1] = index_constant(LANE_COUNT)
    for _ in range(item_count):
        item = cgutils.get_item_pointer2(
            context, builder, array.data, shape, None, "C", indices + padding
        )
        yield builder.bitcast(item, item_type.as_pointer())
        indices[axis] = builder.add(indices[axis], index_constant(1))


def _build_load_lowering(lanes: Lanes, item_type: Any, axis: int = -1) -> Callable[..., Any]:
    def lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _emit_item_pointers(
            context, builder, signature.args, values, lanes.row_count, item_type, axis
        )
        rows = [builder.load(pointer, align=4) for pointer in pointers]
        return lanes.pack(
            builder,
            rows
            if item_type == lanes.vector_type
            else [_emit_broadcast(builder, scalar) for scalar in rows],
        )

    return lower_load


def _build_store_lowering(lanes: Lanes, axis: int = -1) -> Callable[..., Any]:
    def lower_store(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = _emit_item_pointers(
            context, builder, signature.args, values, lanes.row_count, lanes.vector_type, axis
        )
        for row, pointer in zip(lanes.unpack(builder, values[2]), pointers, strict=True):
            builder.store(row, pointer, align=4)

    return lower_store


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Load the 16 numbers that start at `array[index]`."""
    return FLOAT_LANES(array, index), _build_load_lowering(FLOAT_LANES, FLOAT_LANES.vector_type)


def load_row(array: Any, index: Any) -> Any:
    """Return `array[index]` in Python, and the 16 lanes that start there in a kernel."""
    return array[index]


@extending.overload(load_row, jit_options={"forceinline": True})
def _overload_load_row(array: Any, index: Any) -> Any:
    def load_lanes(array: Any, index: Any) -> Any:
        return load(array, index)

    return load_lanes


@intrinsic
def load_tile(typing_context: Any, array: Any, index: Any, tile_template: Any) -> Any:
    """Load array[..., r], array[..., r + 1], ... as a tile, for an `index` that ends in r."""
    lowering = _build_load_lowering(tile_template, FLOAT_LANES.vector_type)
    return tile_template(array, index, tile_template), lowering


@intrinsic
def load_groups(typing_context: Any, array: Any, index: Any, tile_template: Any) -> Any:
    """Load array[g, ...], array[g + 1, ...], ... as a tile, for an `index` that starts with g."""
    lowering = _build_load_lowering(tile_template, FLOAT_LANES.vector_type, axis=0)
    return tile_template(array, index, tile_template), lowering


@intrinsic
def load_broadcast_tile(typing_context: Any, array: Any, index: Any, tile_template: Any) -> Any:
    """Load consecutive scalars from `array[index]`, each broadcast to one row of a tile."""
    lowering = _build_load_lowering(tile_template, ir.FloatType())
    return tile_template(array, index, tile_template), lowering


@intrinsic
def gather(typing_context: Any, array: Any, index: Any, offsets: Any) -> Any:
    """Load for each lane the element at its integer-valued offset from `array[index]`."""

    def lower_gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (start,) = _emit_item_pointers(
            context, builder, signature.args, values, 1, ir.FloatType(), has_lane_axis=False
        )
        integer_offsets = builder.fptosi(values[2], UINT_LANES.vector_type)
        gathered = ir.Constant(FLOAT_LANES.vector_type, ir.Undefined)
        for lane in map(_INDEX_TYPE, range(LANE_COUNT)):
            element = builder.load(
                builder.gep(start, [builder.extract_element(integer_offsets, lane)])
            )
            gathered = builder.insert_element(gathered, element, lane)
        return gathered

    return FLOAT_LANES(array, index, FLOAT_LANES), lower_gather


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Store `lanes` at `array[index]`. This is the inverse of `load` and `load_tile`."""
    return types.void(array, index, lanes), _build_store_lowering(lanes)


@intrinsic
def store_groups(typing_context: Any, array: Any, index: Any, tile: Any) -> Any:
    """Store `tile` along the first axis of `array`. This is the inverse of `load_groups`."""
    return types.void(array, index, tile), _build_store_lowering(tile, axis=0)


# Reductions across lanes


def _emit_row_sums(builder: Any, rows: list[Any]) -> Any:
    """Emit a vector of row sums. Lane i is added to lane i + 8, then i + 4, i + 2 and i + 1."""
    span = LANE_COUNT
    while span > 1:
        # Each addition processes two rows, so a tile costs little more than one row.
        pairs = list(zip(rows[::2], rows[1::2], strict=False)) or [(rows[0], rows[0])]
        lane_count = rows[0].type.count * min(len(rows), 2)
        lower_lanes = [lane for lane in range(lane_count) if lane % span < span // 2]
        span //= 2
        upper_lanes = [lane + span for lane in lower_lanes]
        rows = [
            builder.fadd(
                _emit_shuffle(builder, a, b, lower_lanes), _emit_shuffle(builder, a, b, upper_lanes)
            )
            for a, b in pairs
        ]
    return rows[0]


@intrinsic
def sum_lanes(typing_context: Any, lanes: Any) -> Any:

    def lower_sum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(_emit_row_sums(builder, [values[0]]), _INDEX_TYPE(0))

    return types.float32(FLOAT_LANES), lower_sum


@intrinsic
def accumulate_row_sums(typing_context: Any, array: Any, index: Any, tile: Any) -> Any:
    """Add the sum of each row of `tile` to consecutive elements from `array[index]`."""

    def lower_accumulation(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row_sums = _emit_row_sums(builder, tile.unpack(builder, values[2]))
        (pointer,) = _emit_item_pointers(context, builder, signature.args, values, 1, row_sums.type)
        builder.store(builder.fadd(builder.load(pointer, align=4), row_sums), pointer, align=4)

    return types.void(array, index, tile), lower_accumulation


@intrinsic
def is_any_lane_set(typing_context: Any, mask: Any) -> Any:
    def lower_any(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.is_true(builder, builder.bitcast(values[0], ir.IntType(LANE_COUNT)))

    return types.boolean(MASK_LANES), lower_any


@intrinsic
def call_function_pointer(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address` with integer `arguments`, and return its integer result."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word_type = context.get_value_type(types.intp)
        typed_arguments = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        operands = [
            context.cast(builder, value, value_type, types.intp)
            for value, value_type in typed_arguments
        ]
        pointer_type = ir.FunctionType(word_type, [word_type] * len(operands)).as_pointer()
        return builder.call(builder.inttoptr(values[0], pointer_type), operands)

    return types.intp(types.intp, arguments), lower_call
