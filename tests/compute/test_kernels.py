"""The engine's kernels, each against the obvious way to do the same."""

import itertools
import os
import platform
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from mlw_plugins.compute import simd, transport
from mlw_plugins.compute.counting import count_current
from mlw_plugins.compute.distances import MirroredPoints, Points
from mlw_plugins.compute.rings import fill_rings, full_grid, place_rings
from mlw_plugins.compute.sorting import sort_rows
from mlw_plugins.explain.regions import Ball, Rule
from mlw_plugins.hosting import fewest_permutations
from mlw_plugins.permutation import significance
from mlw_plugins.permutation.labellings import Labellings, unpack
from mlw_plugins.permutation.schemes import Free, Groups
from mlw_plugins.runtime.workers import Workers, single_blas_thread
from mlw_plugins.scans.graph import neighbour_graph
from mlw_plugins.scans.rules import scan_rules
from mlw_plugins.scans.shared_balls import scan_balls
from tests import naive
from tests.helpers import clustered_pair, customers, labels_of, normal_pair, pool_of, tied_pair


def draw_labellings(is_current, groups, count, rng):
    scheme = Free() if groups is None else Groups(groups)
    return Labellings.of(is_current, scheme.draw(np.arange(len(is_current)), is_current, -(-count // 32), rng), count)


def sorted_values(seed, size, n_current, *, tied=False, groups=None, count=70):
    rng = np.random.default_rng(seed)
    values = rng.integers(6, size=(40, size)) / 5 if tied else rng.random((40, size)) ** rng.uniform(0.2, 8, (40, 1))
    values = values.astype(np.float32)
    order = sort_rows(values)
    labellings = draw_labellings(rng.permutation(size) < n_current, groups, count, rng)
    return values[:, ::-1].copy(), order[:, ::-1].copy(), labellings


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize(("size", "n_current"), [(64, 32), (203, 50), (37, 30), (5, 2), (700, 350)])
def test_every_dealing_path_gives_the_oracles_distances(monkeypatch, p, size, n_current):
    values, order, labellings = sorted_values(size, size, n_current, tied=size == 203)
    found = []
    for path in (simd.SCALAR, simd.AVX2, simd.AVX512):
        monkeypatch.setattr(simd, "best_path", lambda path=path: path)
        found.append(transport.wasserstein(values, order, labellings, p))
    np.testing.assert_array_equal(found[1], found[0])
    np.testing.assert_array_equal(found[2], found[0])
    labels = unpack(labellings.words, labellings.count).astype(bool)[order[0]].T
    expected = [naive.wasserstein(values[0, ~current], values[0, current], p) for current in labels]
    np.testing.assert_allclose(found[0][0], expected, rtol=1e-5, atol=1e-8)


COMPILE_DEALING = """
import numba, numpy as np
from mlw_plugins.compute import simd, transport
floats, deal = numba.float32[::1], numba.njit(transport._deal.py_func)
deal.compile((floats, numba.uint32[::1], numba.int64, numba.int64, numba.int32[:, ::1], floats, floats))
assembly = next(iter(deal.inspect_asm().values()))
shuffles = "vpermps" in assembly or "vpermd" in assembly  # LLVM may pick either form of the same shuffle.
print(simd.best_path(), "vcompressps" in assembly, shuffles)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "features", "expected"),
    [
        ("skylake-avx512", "+avx512f,+avx512dq,+avx512bw,+avx512vl,+avx2,+avx,+popcnt", "16 True True"),
        ("haswell", "+avx2,+avx,+popcnt", "8 False True"),
        ("x86-64", "", "1 False False"),
    ],
)
def test_each_cpu_gets_its_own_instructions(cpu, features, expected, tmp_path):
    """Compiling needs no such CPU, so this covers the native form of a path that this machine cannot run."""
    if platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("LLVM targets only the host's architecture")
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", COMPILE_DEALING], env=os.environ | target, capture_output=True, text=True
    )
    assert run.stdout.strip() == expected, run.stderr


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, 4])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("size", "n_current", "n_groups"), [(900, 450, 0), (900, 40, 0), (30, 20, 0), (600, 300, 90)])
def test_skipping_by_bounds_changes_no_maximum(p, tied, size, n_current, n_groups):
    groups = np.random.default_rng(0).integers(n_groups, size=size) if n_groups else None
    values, order, labellings = sorted_values(3, size, n_current, tied=tied, groups=groups)
    full = transport.wasserstein(values, order, labellings, p)
    # Just below a distance, a valid bound can never skip it.
    for c in range(len(values)):
        alone = transport.wasserstein(values[c : c + 1], order[c : c + 1], labellings, p, full[c] * 0.9999)
        np.testing.assert_array_equal(alone[0], full[c])
    pruned = transport.wasserstein(values, order, labellings, p, np.zeros(labellings.count))
    np.testing.assert_array_equal(pruned.max(axis=0), full.max(axis=0))
    np.testing.assert_array_equal(pruned[:, 0], full[:, 0])
    if size == 900 and not tied:
        assert np.mean(pruned == 0) > 0.3


@pytest.mark.parametrize("size", [1, 2, 17, 3000, 70_000])
def test_sort_matches_numpy(size):
    rng = np.random.default_rng(size)
    clumps = 1 + rng.integers(2, size=size) * 1e6 + rng.random(size) * 1e-5
    rows = [rng.random(size), rng.integers(3, size=size), np.zeros(size), 10 ** rng.uniform(-44, 38, size), clumps]
    values = np.array(rows, dtype=np.float32)
    ascending = values.copy()
    order = sort_rows(ascending)
    np.testing.assert_array_equal(ascending, np.sort(values, axis=1))
    np.testing.assert_array_equal(order, np.argsort(values, axis=1, kind="stable"))


@pytest.mark.parametrize(("n_numbers", "n_flags"), [(67, 0), (67, 70), (1, 0), (11, 70), (48, 0)])
def test_distances_are_accurate_and_duplicates_tie_exactly(n_numbers, n_flags):
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.normal(size=(200, n_numbers)), rng.random((200, n_flags)) < 0.2]).astype(np.float32)
    rows[:20, :n_numbers] += 3000
    rows = np.concatenate([rows, rows[::7]])
    squared = Points(rows).squared_from(rows)
    np.testing.assert_allclose(squared, cdist(rows, rows, "sqeuclidean"), rtol=1e-4)
    np.testing.assert_array_equal(squared[:, 200:], squared[:, :200:7])
    for few in (1, 5, 64, 65):
        np.testing.assert_allclose(Points(rows[:few]).squared_from(rows), squared[:, :few], rtol=1e-4)


def awkward_distances(size):
    rng = np.random.default_rng(size)
    clumps = 1 + rng.integers(2, size=size) * 1e6 + rng.random(size) * 1e-2
    mostly_zero = rng.random(size) * (rng.random(size) < 0.1)
    rows = [rng.random(size), rng.integers(3, size=size), np.zeros(size), 10 ** rng.uniform(-44, 30, size), clumps]
    return np.array([*rows, mostly_zero, rng.normal(100, 1, size)], dtype=np.float32)


@pytest.mark.parametrize("size", [2, 17, 3000, 70_000])
def test_rings_hold_exactly_the_rows_within_their_edges(size):
    squared = awkward_distances(size)
    placed = place_rings(squared, full_grid(size))
    others = np.sort(np.column_stack([squared[:, :9], np.full(len(squared), np.inf, np.float32)]), axis=1)
    for rings in (placed, fill_rings(squared, others)):
        for row, (edges, order, inside, nearest, farthest) in zip(squared, zip(*rings, strict=True), strict=True):
            np.testing.assert_array_equal(np.sort(order), np.arange(size))
            np.testing.assert_array_equal(inside, np.searchsorted(np.sort(row), edges, "right"))
            parts = np.split(row[order], inside[:-1])
            assert all((part <= edge).all() for part, edge in zip(parts, edges, strict=True))
            np.testing.assert_array_equal(nearest, [part.min(initial=np.inf) for part in parts])
            np.testing.assert_array_equal(farthest, [part.max(initial=-np.inf) for part in parts])


def test_rings_are_fine_end_at_a_cluster_and_ignore_the_unit():
    squared, grid = awkward_distances(3000)[[0, 5, 6]], full_grid(3000)
    squared[2, :37] /= 2
    inside = place_rings(squared, grid).inside
    assert len(np.unique(inside[0])) > 0.9 * len(grid)
    assert len(np.unique(inside[1])) > 8
    assert 37 in inside[2]
    assert np.diff(inside[2]).max() < 3000 / 7
    assert np.mean(place_rings(squared * np.float32(3e7), grid).inside == inside) > 0.95


@pytest.mark.parametrize("n_words", [1, 7, 8, 19])
def test_counts_are_right_past_every_counters_limit(n_words):
    rng = np.random.default_rng(n_words)
    words, order = rng.integers(2**32, size=(n_words, 2000), dtype=np.uint32), rng.permutation(2000)
    words[0] |= 0x80000001  # These counters fill as fast as any can.
    cuts = np.array([0, 0, 1, 16, 31, 31, 286, 542, 2000])
    running = np.cumsum(np.vstack([np.zeros(32 * n_words), unpack(words, 32 * n_words)[order]]), axis=0)
    np.testing.assert_array_equal(count_current(words, order, cuts), running[cuts])


@pytest.mark.parametrize(("size", "step"), [(300, 64), (3500, 256), (40, 64)])
@pytest.mark.parametrize("repeats", [0, 5])
@single_blas_thread()
def test_mirrored_distances_are_right_in_any_order_of_tiles(size, step, repeats):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(size, 260)).astype(np.float32)
    rows[size - repeats :] = rows[:repeats]
    tiles = [slice(start, min(start + step, size)) for start in range(0, size, step)]
    in_order = np.concatenate(list(map(MirroredPoints(rows, tiles).squared_from_tile, tiles)))
    np.testing.assert_allclose(in_order[::9], cdist(rows[::9], rows, "sqeuclidean"), rtol=1e-4)
    np.testing.assert_array_equal(in_order[:, size - repeats :], in_order[:, :repeats])
    backwards = list(Workers(3).map(MirroredPoints(rows, tiles).squared_from_tile, tiles[::-1], "Distances"))
    np.testing.assert_array_equal(np.concatenate(backwards[::-1]), in_order)


def test_mirroring_holds_a_bounded_band_of_products():
    rows = np.random.default_rng(0).normal(size=(7000, 256)).astype(np.float32)
    tiles = [slice(start, min(start + 256, 7000)) for start in range(0, 7000, 256)]
    points = MirroredPoints(rows, tiles)
    points.squared_from(rows[:1])  # Compiling takes memory too.
    tracemalloc.start()
    for tile in tiles:
        points.squared_from_tile(tile)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert left < 2**20 < peak < 28 * 2**20


def test_permutations_are_uniform_over_subsets():
    is_current = np.array([True, False, False, True, False, False])
    labels = unpack(draw_labellings(is_current, None, 15_001, np.random.default_rng(0)).words, 15_001).T.astype(bool)
    np.testing.assert_array_equal(labels[0], is_current)
    subsets = list(itertools.combinations(range(6), 2))
    counts = np.bincount([subsets.index(tuple(np.flatnonzero(row))) for row in labels[1:]])
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("make", [clustered_pair, tied_pair])
def test_best_balls_hold_the_rows_and_the_evidence_that_the_scan_reports(make, approximate):
    pool = pool_of(*make(0, 300, 200, 3), approximate=approximate)
    rows, centres = pool.rows(pool.ids), pool.sketch[:30]
    scan = scan_balls(pool, centres)
    for c, side in itertools.product(range(30), range(2)):
        inside = Ball(centres.matrix[c], scan.squared_radii[c, side]).members(rows)
        assert scan.n_inside[c, side] == inside.sum()
        assert scan.evidence[c, side] == pytest.approx(naive.log_likelihood_ratio(inside, pool.is_current), abs=1e-6)
    assert scan.records[0] == pytest.approx(scan.evidence.max())


@pytest.mark.parametrize("approximate", [False, True])
def test_rule_scan_matches_counting_each_rule(approximate):
    rng = np.random.default_rng(0)
    pair = customers(rng, 150)[["income", "plan"]], customers(rng, 90)[["income", "plan"]]
    pool = pool_of(*pair, approximate=approximate, n_permutations=40)
    scan, rows, labels = scan_rules(pool), pool.rows(pool.ids), labels_of(pool)
    members = [Rule(scan.conditions[parts]).members(rows) for parts in scan.parts]
    single = scan.parts[:, 0] == scan.parts[:, 1]
    for labelling in (0, 1, 37):
        ratios = np.array([naive.log_likelihood_ratio(inside, labels[labelling]) for inside in members])
        assert scan.single_records[labelling] == pytest.approx(ratios[single].max())
        assert scan.pair_records[labelling] == pytest.approx(ratios[~single].max())


def test_neighbours_are_the_nearest_and_ties_ignore_position():
    rows = normal_pair(0, 200, 1, 4)[0].astype(np.float32)
    neighbours, _ = neighbour_graph(Workers(1), rows, 5)
    distances = cdist(rows, rows)
    np.testing.assert_allclose(
        np.sort(np.take_along_axis(distances, neighbours, 1)), np.sort(distances)[:, 1:6], rtol=1e-3
    )
    among_equals, _ = neighbour_graph(Workers(1), np.zeros((400, 1), np.float32), 5)
    assert np.mean(among_equals < 200) == pytest.approx(0.5, abs=0.05)


def test_p_value_counts_ties_and_never_reaches_zero():
    assert significance.p_value(5.0, np.arange(4.0)) == 1 / 5
    assert significance.p_value(2.0, np.array([1.0, 2 - 1e-7, 3.0])) == 3 / 4
    assert significance.p_value(0.0, np.zeros(9)) == 1
    assert significance.p_value(1e-9, np.array([0.0, 1.0, 1.0])) == 1
    with pytest.raises(FloatingPointError):
        significance.p_value(np.nan, np.zeros(9))


@pytest.mark.parametrize("alpha", [0.5, 0.1, 0.05, 0.03, 0.01])
def test_threshold_and_p_value_agree(alpha):
    null = np.random.default_rng(0).integers(60, size=199).astype(float)
    for observed in np.arange(0, 61, 0.5):
        assert (observed > significance.threshold(null, alpha)) == (significance.p_value(observed, null) <= alpha)
    assert 1 / (fewest_permutations(alpha) + 1) <= alpha < 1 / fewest_permutations(alpha)


def test_products_of_sample_sizes_do_not_overflow():
    is_current = np.arange(100_000) >= 50_000
    m, n = draw_labellings(is_current, None, 2, np.random.default_rng(0)).sizes
    assert (m * n).tolist() == [2_500_000_000] * 2
