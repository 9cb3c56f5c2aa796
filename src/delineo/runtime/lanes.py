"""Sixteen float32 at a time, so that one formula serves a GPU thread, a CPU's vectors and NumPy.

A formula subscripts its arrays with an index, and uses arithmetic, comparisons and the functions
here. The index decides what it computes on: an integer gives numbers, `lanes_from` gives vectors,
and in plain Python a slice gives arrays. Left to itself, the compiler would spend most of a short
row on testing whether the arrays overlap, and on its last few items.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv.castgraph import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from delineo.runtime.jit import compiled_as, pointwise

WIDTH = 16
#: A plain 0 or 1 would make a GPU compute in doubles.
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)

#: A number, a vector or an array; and what picks one out of an array.
Value = Any
Index = Any

_FLOATS, _WORD = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)


def lanes_from(start: int) -> Index:
    """The index of `WIDTH` items of a flat array. Adding an integer moves it."""
    return np.arange(start, start + WIDTH)


def where(condition: Value, yes: Value, no: Value) -> Value:
    chosen: Any = np.where(condition, yes, no)
    return chosen[()]


def root(value: Value) -> Value:
    return np.sqrt(value)


def in_any(condition: Value) -> bool:
    return bool(np.any(condition))


def total(value: Value) -> float:
    """Of the lanes."""
    return float(np.sum(value))


def item(values: Value, index: Index) -> Value:
    """`values` is a flat array, or the one number that all its items would be."""
    return ONE * values[index] if np.ndim(values) else values


@pointwise
def at_least(value: Value, low: Value) -> Value:
    """A `value` of NaN stays so."""
    return where(value < low, low, value)


@pointwise
def at_most(value: Value, high: Value) -> Value:
    return where(value > high, high, value)


@pointwise
def or_zero(value: Value) -> Value:
    """0 in place of NaN."""
    return where(value == value, value, ZERO)


class _Floats(types.Type):
    """A number turns into a vector wherever it meets one."""

    def unify(self, _context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None

    def can_convert_from(self, _context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class _Flags(types.Type):
    def unify(self, _context: Any, other: Any) -> Any:
        """Inference may compare a sum before it has seen the vectors that are added to it."""
        return self if isinstance(other, types.Boolean) else None


class _Lanes(types.Type): ...


_floats, _flags, _lanes = _Floats("floats"), _Flags("flags"), _Lanes("lanes")


def _represent(kind: type, as_type: Any) -> None:
    register_model(kind)(lambda manager, own: models.PrimitiveModel(manager, own, as_type))


_represent(_Floats, _FLOATS)
_represent(_Flags, ir.VectorType(ir.IntType(1), WIDTH))
_represent(_Lanes, ir.IntType(64))


@lower_cast(types.Number, _Floats)
def _repeat(context: Any, builder: Any, source: Any, _target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, WIDTH)(None))


def _define(
    function: Any, result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]
) -> None:
    """`emit(builder, *values)` is the code for `function`, if any argument is of a type above."""

    def typed(context: Any, given: tuple[Any, ...]) -> Any:
        is_ours = function is lanes_from or {_floats, _flags, _lanes} & set(given)
        fits = all(map(context.can_convert, given, arguments, strict=True))
        return result(*arguments) if is_ours and fits else None

    type_callable(function)(
        lambda context: (
            lambda a: typed(context, (a,)),
            lambda a, b: typed(context, (a, b)),
            lambda a, b, c: typed(context, (a, b, c)),
        )[len(arguments) - 1]
    )
    lower_builtin(function, *arguments)(lambda _c, builder, _s, values: emit(builder, *values))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, values, **options)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _emit_any(builder: Any, flags: Any) -> Any:
    return builder.icmp_unsigned(
        "!=", builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0)
    )


def _emit_total(builder: Any, value: Any) -> Any:
    start = ir.FloatType()(0)
    return _call(builder, "vector.reduce.fadd", start.type, start, value, fastmath=["reassoc"])


_PAIR = _floats, _floats
for _own, _name in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _own), _floats, _PAIR, _arithmetic(_name))
    _define(getattr(operator, f"i{_own}"), _floats, _PAIR, _arithmetic(_name))
for _own, _name in (("lt", "<"), ("gt", ">"), ("eq", "==")):
    _define(getattr(operator, _own), _flags, _PAIR, _comparison(_name))
_define(operator.neg, _floats, (_floats,), lambda builder, a: builder.fneg(a))
_define(abs, _floats, (_floats,), lambda builder, a: _call(builder, "fabs", _FLOATS, a))
_define(root, _floats, (_floats,), lambda builder, a: _call(builder, "sqrt", _FLOATS, a))
_define(where, _floats, (_flags, *_PAIR), lambda builder, *values: builder.select(*values))
_define(in_any, types.boolean, (_flags,), _emit_any)
_define(total, types.float32, (_floats,), _emit_total)
_define(lanes_from, _lanes, (types.int64,), lambda _builder, start: start)
_define(operator.add, _lanes, (_lanes, types.int64), lambda builder, a, b: builder.add(a, b))
_define(operator.sub, _lanes, (_lanes, types.int64), lambda builder, a, b: builder.sub(a, b))


def _is_flat(array: Any, *dtypes: Any) -> bool:
    is_array = isinstance(array, types.Array)
    return is_array and array.ndim == 1 and array.is_c_contig and array.dtype in dtypes


@type_callable(operator.getitem)
def _type_load(_context: Any) -> Any:
    def typed(array: Any, index: Any) -> Any:
        return _floats if index == _lanes and _is_flat(array, types.float32, types.uint16) else None

    return typed


@type_callable(operator.setitem)
def _type_store(_context: Any) -> Any:
    def typed(array: Any, index: Any, value: Any) -> Any:
        fits = index == _lanes and _is_flat(array, types.float32)
        return types.none(array, index, _floats) if fits else None

    return typed


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> tuple[Any, Any]:
    own = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, index, own.nitems)
    vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
    return builder.bitcast(builder.gep(own.data, [start]), vector.as_pointer()), vector


@lower_builtin(operator.getitem, types.Array, _Lanes)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, vector = _address(context, builder, signature.args[0], *values)
    loaded = builder.load(address, align=1, typ=vector)
    return loaded if vector == _FLOATS else builder.uitofp(loaded, _FLOATS)


@lower_builtin(operator.setitem, types.Array, _Lanes, _Floats)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature.args[0], *values[:2])[0], align=1)
    return context.get_dummy_value()


@compiled_as(where)
def _where_on_numbers(condition: Any, yes: Any, no: Any) -> Any:
    if isinstance(condition, types.Boolean):
        return lambda condition, yes, no: yes if condition else no
    return None


@compiled_as(root)
def _root_of_number(value: Any) -> Any:
    return (lambda value: math.sqrt(value)) if isinstance(value, types.Number) else None


@compiled_as(in_any)
def _in_one(condition: Any) -> Any:
    return (lambda condition: condition) if isinstance(condition, types.Boolean) else None


@compiled_as(item)
def _item(values: Any, index: Any) -> Any:
    if isinstance(values, types.Number):
        return lambda values, index: values
    if index == _lanes:
        return lambda values, index: values[index]
    return lambda values, index: np.float32(values[index])
