"""Vector instructions that numba cannot be coaxed into, written as LLVM intrinsics.

A label word is a uint32 that holds one row's label under 32 labellings, one in each bit. No index is checked.
Every intrinsic compiles on every CPU: where an instruction is missing, LLVM's portable
equivalent stands in, so each path can be tested anywhere.
"""

import math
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
GROUP = 8  # Words that `tally` counts at once.
STRIDE = 64  # Values that `bits_between` and `squared_steps` take at once.
SCALAR, AVX2, AVX512 = 1, 8, 16  # The dealing paths, named by how many values each moves at once.

_LINE = 64
_I1, _I8, _I32, _I64, _F32 = *map(ir.IntType, (1, 8, 32, 64)), ir.FloatType()

# For each 8-bit mask, the lane order that brings the set lanes to the front.
SHUFFLES = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, axis=1, kind="stable").astype(np.int32)


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An empty array that starts on a cache line. A vector that straddles two takes twice as long to load."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + _LINE, np.uint8)
    return spare[-spare.__array_interface__["data"][0] % _LINE :][:size].view(dtype).reshape(shape)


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


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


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
def tally(typing: Any, group: Any, order: Any, cuts: Any, n_cuts: Any, counts: Any) -> Any:
    """Count, for each bit of some words, the set labels among the first ``cuts[r]`` rows of ``order``.

    ``group`` has ``GROUP`` words for each row. ``counts[w, r]`` gets the 32 totals of word w at the r-th of the
    ascending cuts, for as many words as it has room. A row is added to counters of four bits, which are emptied into
    bytes, and those into the totals, before they can overflow.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n_words, room, _ = cgutils.unpack_tuple(
            builder, context.make_array(signature.args[4])(context, builder, args[4]).shape
        )
        group, order, cuts, n_cuts, counts = _pointers(context, builder, signature, args)
        n_words, bits = _least(builder, n_words, _I64(GROUP)), GROUP * WORD
        totals, spare = (cgutils.alloca_once(builder, _I32, size) for size in (bits, bits // 4))
        cgutils.memset(builder, totals, _I64(4 * bits), 0)
        four_rows = ir.VectorType(_I32, 4 * GROUP)
        nibbles, low, high = (cgutils.alloca_once(builder, four_rows) for _ in range(3))
        start = cgutils.alloca_once_value(builder, _I64(0))

        def add(counters: Any, values: Any, shifts: list[int], mask: int) -> None:
            values = builder.and_(
                builder.lshr(values, _constants(_I32, shifts)), _constants(_I32, [mask] * len(shifts))
            )
            builder.store(builder.add(builder.load(counters), values), counters)

        with cgutils.for_range(builder, n_cuts) as ring:
            cut, begin = builder.load(builder.gep(cuts, [ring.index])), builder.load(start)
            # Even an empty ring takes one turn, which writes its totals.
            end = builder.add(cut, builder.zext(builder.icmp_signed("==", begin, cut), _I64))
            with cgutils.for_range_slice(builder, begin, end, _I64(255)) as (first, _):
                last = _least(builder, builder.add(first, _I64(255)), cut)
                for counters in (low, high):
                    builder.store(four_rows(None), counters)
                with cgutils.for_range_slice(builder, first, last, _I64(15)) as (some, _):
                    builder.store(four_rows(None), nibbles)
                    stop = _least(builder, builder.add(some, _I64(15)), last)
                    with cgutils.for_range_slice(builder, some, stop, _I64(1)) as (at, _):
                        row = builder.zext(builder.load(builder.gep(order, [at])), _I64)
                        words = _load(builder, group, builder.mul(row, _I64(GROUP)), _I32, GROUP)
                        copies = builder.shuffle_vector(words, words, _constants(_I32, [*range(GROUP)] * 4))
                        add(nibbles, copies, [lane // GROUP for lane in range(4 * GROUP)], 0x11111111)
                    for counters, shift in ((low, 0), (high, 4)):
                        add(counters, builder.load(nibbles), [shift] * 4 * GROUP, 0x0F0F0F0F)
                # Byte b of lane k * GROUP + w now counts bit 8 b + k of word w.
                by_word = _constants(_I32, [lane % 8 * GROUP + lane // 8 for lane in range(8 * GROUP)])
                _store(builder, builder.shuffle_vector(builder.load(low), builder.load(high), by_word), spare, _I64(0))
                with cgutils.for_range(builder, n_words) as word:
                    own = _load(builder, spare, builder.mul(word.index, _I64(8)), _I8, WORD)
                    own = builder.shuffle_vector(own, own, _constants(_I32, [b % 8 * 4 + b // 8 for b in range(WORD)]))
                    before = _load(builder, totals, at := builder.mul(word.index, _I64(WORD)), _I32, WORD)
                    _store(builder, after := builder.add(before, builder.zext(own, before.type)), totals, at)
                    _store(
                        builder, after, counts, builder.add(builder.mul(at, room), builder.mul(ring.index, _I64(WORD)))
                    )
            builder.store(cut, start)
        return context.get_dummy_value()

    if (group.dtype, order.dtype, cuts.dtype, counts.dtype) != (types.uint32, types.int32, types.int64, types.int32):
        return None
    return types.none(group, order, cuts, types.int64, counts), build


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
def bits_between(typing: Any, cells: Any, low: Any, high: Any) -> Any:
    """A bit for each of ``STRIDE`` float64 cells: whether it lies from ``low`` to ``high``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cells, low, high = _pointers(context, builder, signature, args)
        values = _load(builder, cells, _I64(0), low.type, STRIDE)
        above = builder.fcmp_ordered(">=", values, _splat(builder, low, STRIDE))
        below = builder.fcmp_ordered("<=", values, _splat(builder, high, STRIDE))
        return builder.bitcast(builder.and_(above, below), _I64)

    return types.uint64(cells, types.float64, types.float64), build


@intrinsic
def squared_steps(typing: Any, centre: Any, points: Any, own_flags: Any, flags: Any, squared: Any) -> Any:
    """Write a centre's squared distances to ``STRIDE`` points, whose numbers and words of flags are by column."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = cgutils.alloca_once_value(builder, ir.VectorType(_F32, STRIDE)(None))
        differing = cgutils.alloca_once_value(builder, ir.VectorType(_I32, STRIDE)(None))
        pointers = _pointers(context, builder, signature, args)
        for at, element, sums in ((0, _F32, total), (2, _I32, differing)):
            with cgutils.for_range(
                builder, context.make_array(signature.args[at])(context, builder, args[at]).nitems
            ) as column:
                own = _splat(builder, builder.load(builder.gep(pointers[at], [column.index])), STRIDE)
                others = _load(builder, pointers[at + 1], builder.mul(column.index, _I64(STRIDE)), element, STRIDE)
                if element is _F32:
                    step = builder.fsub(others, own)
                    new = builder.fadd(
                        builder.load(sums), builder.fmul(step, step, flags=["contract"]), flags=["contract"]
                    )
                else:
                    ones = _call(builder, f"llvm.ctpop.v{STRIDE}i32", own.type, builder.xor(others, own))
                    new = builder.add(builder.load(sums), ones)
                builder.store(new, sums)
        numbers = builder.load(total)
        _store(
            builder, builder.fadd(numbers, builder.sitofp(builder.load(differing), numbers.type)), pointers[4], _I64(0)
        )
        return context.get_dummy_value()

    return types.none(centre, points, own_flags, flags, squared), build


@intrinsic
def keep_least(typing: Any, keys: Any, n_keys: Any, least: Any) -> Any:
    """Write the 32 least of some int32 keys, in ascending order and padded with the greatest int32, with no branch."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        keys, n_keys, least = _pointers(context, builder, signature, args)
        held = cgutils.alloca_once_value(builder, _constants(_I32, [2**31 - 1] * WORD))
        with cgutils.for_range(builder, n_keys) as at:
            key, before = _splat(builder, builder.load(builder.gep(keys, [at.index])), WORD), builder.load(held)
            moved = builder.shuffle_vector(before, key, _constants(_I32, [WORD, *range(WORD - 1)]))
            larger = builder.select(builder.icmp_signed(">", moved, key), moved, key)
            builder.store(_least(builder, before, larger), held)
        _store(builder, builder.load(held), least, _I64(0))
        return context.get_dummy_value()

    return types.none(keys, types.int64, least), build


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
