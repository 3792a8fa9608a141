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

from mlw_plugins.permutation.labellings import WORD

BAND = 15
GROUP = 256  # Labellings that `add_labels` counts at once.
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
        # The k-th of eight copies of a word tests bit k of each byte, which scrambles the counters.
        bit_of_lane = _constants(_I8, [1 << lane // 4 for lane in range(WORD)])
        unscramble = _constants(_I32, [bit % 8 * 4 + bit // 8 for bit in range(WORD)])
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
                    word = builder.gep(words, [builder.load(builder.gep(order, [at]))])
                    builder.store(builder.load(word), builder.gep(gathered, [at]))
                    # Loading again is deliberate: a broadcast from memory is cheaper than one from a register.
                    bits = builder.and_(builder.bitcast(_splat(builder, builder.load(word), 8), narrow), bit_of_lane)
                    minus_ones = builder.sext(builder.icmp_unsigned("==", bits, bit_of_lane), narrow)
                    builder.store(builder.sub(builder.load(recent), minus_ones), recent)
                in_order = builder.shuffle_vector(builder.load(recent), narrow(None), unscramble)
                builder.store(builder.add(builder.load(totals), builder.zext(in_order, wide)), totals)
            builder.store(cut, start)
            _store(builder, builder.load(totals), counts, builder.mul(ring.index, index(WORD)))
        return context.get_dummy_value()

    if (words.dtype, order.dtype, cuts.dtype, counts.dtype) != (types.uint32, types.int32, types.int64, types.int32):
        return None
    return types.none(words, order, cuts, types.int64, gathered, counts), build


@intrinsic
def weigh_leads(typing: Any, first: Any, second: Any, weights: Any, n_rings: Any, sums: Any) -> Any:
    """Sum ``weights[a, k]`` times how far either curve at a + 1 is above the other at a + k.

    The rising curves have 32 float32 columns, one for each labelling, and ``BAND`` rows of ones after
    their end. Returns False, and no sums, if a lead outlasts the ``BAND`` columns of ``weights``.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, second, weights, n_rings, sums = _pointers(context, builder, signature, args)
        index, zero = n_rings.type, ir.VectorType(_F32, WORD)(None)

        def row(curve: Any, at: Any, offset: int) -> Any:
            return _load(builder, curve, builder.mul(builder.add(at, index(offset)), index(WORD)), _F32, WORD)

        def larger(a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", a, b), a, b)

        total, complete = cgutils.alloca_once_value(builder, zero), cgutils.alloca_once_value(builder, _I1(1))
        with cgutils.for_range(builder, n_rings) as ring:
            a, done = ring.index, builder.append_basic_block("ring.done")
            first_above, second_above = row(first, a, 1), row(second, a, 1)
            for k in range(BAND):
                lead = larger(
                    builder.fsub(first_above, row(second, a, k)), builder.fsub(second_above, row(first, a, k))
                )
                weight = builder.load(builder.gep(weights, [builder.add(builder.mul(a, index(BAND)), index(k))]))
                gain = builder.fmul(larger(lead, zero), _splat(builder, weight, WORD), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), gain, flags=["contract"]), total)
                if k % 3 == 2:  # Looking at every step would cost more than the steps that it saves.
                    leads = _call(builder, "llvm.vector.reduce.or.v32i1", _I1, builder.fcmp_ordered(">", lead, zero))
                    onwards = builder.append_basic_block("ring.onwards")
                    builder.cbranch(leads, onwards, done)
                    builder.position_at_end(onwards)
            builder.store(_I1(0), complete)
            builder.branch(done)
            builder.position_at_end(done)
        _store(builder, builder.load(total), sums, index(0))
        return builder.load(complete)

    return types.boolean(first, second, weights, types.int64, sums), build


@intrinsic
def fill_curves(typing: Any, counts: Any, cuts: Any, n_cuts: Any, scales: Any, first: Any, second: Any) -> Any:
    """Turn a tally into both samples' distribution functions. ``scales`` holds 1 / size for each, by bit."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counts, cuts, n_cuts, scales, first, second = _pointers(context, builder, signature, args)
        floats = ir.VectorType(_F32, WORD)
        per_set, per_clear = (_load(builder, scales, _I32(start), _F32, WORD) for start in (0, WORD))
        with cgutils.for_range(builder, n_cuts) as ring:
            at = builder.mul(ring.index, n_cuts.type(WORD))
            n_set = builder.sitofp(_load(builder, counts, at, _I32, WORD), floats)
            cut = _splat(builder, builder.sitofp(builder.load(builder.gep(cuts, [ring.index])), _F32), WORD)
            _store(builder, builder.fmul(n_set, per_set), first, at)
            _store(builder, builder.fmul(builder.fsub(cut, n_set), per_clear), second, at)
        return context.get_dummy_value()

    return types.none(counts, cuts, types.int64, scales, first, second), build


@intrinsic
def add_labels(typing: Any, counters: Any, ring: Any, words: Any, row: Any) -> Any:
    """Add the ``GROUP`` label bits of ``words[row]`` to the byte counters ``counters[ring]``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counters, ring, words, row = _pointers(context, builder, signature, args)
        byte_of_lane = _constants(_I32, [lane // 8 for lane in range(64)])
        bit_of_lane = _constants(_I8, [1 << lane % 8 for lane in range(64)])
        for start in range(0, GROUP, 64):
            word = builder.add(builder.mul(row, row.type(GROUP // WORD)), row.type(start // WORD))
            packed = builder.bitcast(_load(builder, words, word, _I32, 2), ir.VectorType(_I8, 8))
            bits = builder.and_(builder.shuffle_vector(packed, packed, byte_of_lane), bit_of_lane)
            minus_ones = builder.sext(builder.icmp_unsigned("==", bits, bit_of_lane), bits.type)
            at = builder.add(builder.mul(ring, ring.type(GROUP)), ring.type(start))
            _store(builder, builder.sub(_load(builder, counters, at, _I8, 64), minus_ones), counters, at)
        return context.get_dummy_value()

    return types.none(counters, types.int64, words, types.int64), build


@intrinsic
def weighted_sum(
    typing: Any, rows: Any, weights: Any, start: Any, stop: Any, values: Any, width: Any, lane: Any, sums: Any, at: Any
) -> Any:
    """Sum ``weights[k]`` times 32 columns of ``values[rows[k]]``, from ``lane`` on, into the flat ``sums[at:]``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows, weights, start, stop, values, width, lane, sums, at = _pointers(context, builder, signature, args)
        total = cgutils.alloca_once_value(builder, ir.VectorType(_F32, WORD)(None))
        with cgutils.for_range_slice(builder, start, stop, stop.type(1)) as (k, _):
            row, weight = (builder.load(builder.gep(array, [k])) for array in (rows, weights))
            term = _load(builder, values, builder.add(builder.mul(row, width), lane), _F32, WORD)
            term = builder.fmul(term, _splat(builder, weight, WORD), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        _store(builder, builder.load(total), sums, at)
        return context.get_dummy_value()

    index = types.int64
    return types.none(rows, weights, index, index, values, index, index, sums, index), build


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    """The number of set bits in a uint64, as an int64; or in a uint32, as an int32."""
    signature = types.int32(word) if word == types.uint32 else types.int64(types.uint64)
    return signature, lambda context, builder, signature, args: builder.ctpop(args[0])
