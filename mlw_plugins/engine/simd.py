"""Vector instructions that numba cannot be coaxed into, written as LLVM intrinsics.

A label word is a uint32 that holds one row's label under 32 labellings, one in each bit.
Every intrinsic compiles on every CPU: where an instruction is missing, LLVM's portable
equivalent stands in, so each path can be tested anywhere.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

WORD = 32
SCALAR, AVX2, AVX512 = 1, 8, 16  # The dealing paths, named by how many values each moves at once.

_I1, _I8, _I32, _F32 = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.FloatType()

# For each 8-bit mask, the lane order that brings the set lanes to the front.
SHUFFLES = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, axis=1, kind="stable").astype(np.int32)


def _has(feature: str) -> bool:
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@cache
def best_path() -> int:
    """The widest dealing path that the CPU runs natively."""
    return AVX512 if _has("avx512f") else AVX2 if _has("avx2") else SCALAR


def _pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with each array replaced by a pointer to its first element."""
    return [
        context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, args, strict=True)
    ]


def _vector_at(builder: Any, data: Any, index: Any, element: Any, lanes: int) -> Any:
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(element, lanes).as_pointer())


def _load(builder: Any, data: Any, index: Any, element: Any, lanes: int) -> Any:
    return builder.load(_vector_at(builder, data, index, element, lanes), align=4)


def _store(builder: Any, vector: Any, data: Any, index: Any) -> None:
    builder.store(vector, _vector_at(builder, data, index, vector.type.element, vector.type.count), align=4)


def _constants(element: Any, values: list[Any]) -> Any:
    return ir.Constant(ir.VectorType(element, len(values)), values)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return builder.shuffle_vector(single, single, _constants(_I32, [0] * lanes))


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _append_by_shuffle(builder: Any, values: Any, chosen: Any, shuffles: Any, data: Any, cursor: Any) -> None:
    row = builder.mul(builder.zext(builder.bitcast(chosen, _I8), _I32), _I32(8))
    lanes = _load(builder, shuffles, row, _I32, 8)
    if _has("avx2"):
        packed = _call(builder, "llvm.x86.avx2.permps", values.type, values, lanes)
    else:
        packed = values
        for lane in map(_I32, range(8)):
            value = builder.extract_element(values, builder.extract_element(lanes, lane))
            packed = builder.insert_element(packed, value, lane)
    _store(builder, packed, data, cursor)


def _append_by_compress(builder: Any, values: Any, chosen: Any, shuffles: Any, data: Any, cursor: Any) -> None:
    if _has("avx512f"):
        # Compress in a register: the form that writes to memory is microcoded on AMD.
        packed = _call(builder, "llvm.x86.avx512.mask.compress.v16f32", values.type, values, values.type(None), chosen)
        _store(builder, packed, data, cursor)
    else:
        _call(builder, "llvm.masked.compressstore.v16f32", ir.VoidType(), values, builder.gep(data, [cursor]), chosen)


def _dealer(lanes: int, append: Any) -> Any:
    @intrinsic
    def deal(typing: Any, values: Any, words: Any, bit: Any, stop: Any, shuffles: Any, clear: Any, set_: Any) -> Any:
        """Deal ``values[:stop]`` by one bit of ``words``, and return how many had it set.

        ``stop`` is a multiple of the lanes, and both outputs need that many spare places.
        """

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values, words, bit, stop, shuffles, clear, set_ = _pointers(context, builder, signature, args)
            to_sign = _splat(builder, builder.sub(_I32(31), builder.trunc(bit, _I32)), lanes)
            n_set = cgutils.alloca_once_value(builder, stop.type(0))
            with cgutils.for_range_slice(builder, stop.type(0), stop, stop.type(lanes)) as (at, _):
                signs = builder.shl(_load(builder, words, at, _I32, lanes), to_sign)
                is_set = builder.icmp_signed("<", signs, signs.type(None))
                batch, before = _load(builder, values, at, _F32, lanes), builder.load(n_set)
                append(builder, batch, is_set, shuffles, set_, before)
                append(builder, batch, builder.not_(is_set), shuffles, clear, builder.sub(at, before))
                mask = builder.zext(builder.bitcast(is_set, ir.IntType(lanes)), stop.type)
                builder.store(builder.add(before, builder.ctpop(mask)), n_set)
            return builder.load(n_set)

        return types.int64(values, words, types.int64, types.int64, shuffles, clear, set_), build

    return deal


deal_avx2 = _dealer(AVX2, _append_by_shuffle)
deal_avx512 = _dealer(AVX512, _append_by_compress)


@intrinsic
def tally(typing: Any, words: Any, order: Any, cuts: Any, n_cuts: Any, gathered: Any, counts: Any) -> Any:
    """Count, for each bit, the set labels among the first ``cuts[r]`` rows of ``order``.

    ``counts[r]`` gets the 32 totals for the r-th of the ascending cuts, and ``gathered`` the
    words in that order.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, order, cuts, n_cuts, gathered, counts = _pointers(context, builder, signature, args)
        index = n_cuts.type
        wide, narrow = ir.VectorType(_I32, WORD), ir.VectorType(_I8, WORD)
        byte_of_lane = _constants(_I32, [lane // 16 * 16 + lane // 8 for lane in range(WORD)])
        bit_of_lane = _constants(_I8, [1 << lane % 8 for lane in range(WORD)])
        totals = cgutils.alloca_once_value(builder, wide(None))
        recent = cgutils.alloca_once(builder, narrow)
        start = cgutils.alloca_once_value(builder, index(0))
        with cgutils.for_range(builder, n_cuts) as ring:
            cut = builder.load(builder.gep(cuts, [ring.index]))
            # A byte counter holds 255 at most.
            with cgutils.for_range_slice(builder, builder.load(start), cut, index(255)) as (first, _):
                last = builder.add(first, index(255))
                last = builder.select(builder.icmp_signed("<", last, cut), last, cut)
                builder.store(narrow(None), recent)
                with cgutils.for_range_slice(builder, first, last, index(1)) as (at, _):
                    word = builder.load(builder.gep(words, [builder.load(builder.gep(order, [at]))]))
                    builder.store(word, builder.gep(gathered, [at]))
                    copies = builder.bitcast(_splat(builder, word, 8), narrow)
                    bits = builder.and_(builder.shuffle_vector(copies, copies, byte_of_lane), bit_of_lane)
                    minus_ones = builder.sext(builder.icmp_unsigned("==", bits, bit_of_lane), narrow)
                    builder.store(builder.sub(builder.load(recent), minus_ones), recent)
                builder.store(builder.add(builder.load(totals), builder.zext(builder.load(recent), wide)), totals)
            builder.store(cut, start)
            _store(builder, builder.load(totals), counts, builder.mul(ring.index, index(WORD)))
        return context.get_dummy_value()

    if (words.dtype, order.dtype, cuts.dtype, counts.dtype) != (types.uint32, types.int32, types.int64, types.int32):
        return None
    return types.none(words, order, cuts, types.int64, gathered, counts), build


@intrinsic
def add_lead(typing: Any, first: Any, second: Any, early: Any, late: Any, weight: Any, sums: Any) -> Any:
    """Add ``weight`` times how far either curve at ``early`` is above the other at ``late``.

    The curves have 32 float32 columns, one for each labelling. Returns whether any was above.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, second, early, late, weight, sums = _pointers(context, builder, signature, args)

        def row(curve: Any, at: Any) -> Any:
            return _load(builder, curve, builder.mul(at, at.type(WORD)), _F32, WORD)

        def larger(a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", a, b), a, b)

        zero = ir.VectorType(_F32, WORD)(None)
        lead = larger(
            builder.fsub(row(first, early), row(second, late)), builder.fsub(row(second, early), row(first, late))
        )
        gain = builder.fmul(larger(lead, zero), _splat(builder, weight, WORD))
        _store(builder, builder.fadd(row(sums, _I32(0)), gain), sums, _I32(0))
        return _call(builder, "llvm.vector.reduce.or.v32i1", _I1, builder.fcmp_ordered(">", lead, zero))

    return types.boolean(first, second, types.int64, types.int64, types.float32, sums), build


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    """The number of set bits in a uint64."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])
