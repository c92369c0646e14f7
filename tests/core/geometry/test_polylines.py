import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from trajleak.core.geometry.polylines import Polylines

CORNER = [(0, 0), (30, 0), (30, 40)]
STRAIGHT = [(100, 100), (100, 110)]
SINGLE_POINT = [(7, 7)]

points = st.tuples(st.integers(-500, 500), st.integers(-500, 500))
line_lists = st.lists(st.lists(points, min_size=2, max_size=6), min_size=1, max_size=4)


def test_from_arrays_round_trips():
    lines = Polylines.from_arrays([CORNER, SINGLE_POINT, STRAIGHT])
    assert len(lines) == 3
    assert lines.counts.tolist() == [3, 1, 2]
    assert_allclose(lines[2], STRAIGHT)
    assert_allclose(lines.start_xy, [(0, 0), (7, 7), (100, 100)])
    assert_allclose(lines.end_xy, [(30, 40), (7, 7), (100, 110)])


def test_take_selects_by_index_or_mask():
    lines = Polylines.from_arrays([CORNER, SINGLE_POINT, STRAIGHT])
    assert_allclose(lines.take([2, 0]).xy, STRAIGHT + CORNER)
    assert lines.take([False, True, True]).counts.tolist() == [1, 2]


def test_lengths_exclude_gaps_between_lines():
    lines = Polylines.from_arrays([[], CORNER, SINGLE_POINT, STRAIGHT, []])
    assert_allclose(lines.step_lengths_m, [0, 30, 40, 0, 0, 10])
    assert_allclose(lines.arc_lengths_m, [0, 30, 70, 0, 0, 10])
    assert_allclose(lines.lengths_m, [0, 70, 0, 10, 0])


def test_empty_collection_gives_empty_arrays():
    lines = Polylines.from_arrays([])
    assert len(lines) == len(lines.lengths_m) == len(lines.arc_lengths_m) == 0
    assert lines.densify(10).xy.shape == (0, 2)


def test_interpolation_clips_to_the_line_extent():
    lines = Polylines.from_arrays([CORNER, SINGLE_POINT, STRAIGHT])
    actual = lines.interpolate(np.array([0, 0, 1, 2, 2]), np.array([50, 999, 3, -5, 4]))
    assert_allclose(actual, [(30, 20), (30, 40), (7, 7), (100, 100), (100, 104)])


@given(line_lists, st.floats(0, 1))
def test_interpolation_agrees_with_shapely(shapes, fraction):
    lines = Polylines.from_arrays(shapes)
    expected = [
        shapely.LineString(shape).interpolate(fraction, normalized=True).coords[0]
        for shape in shapes
    ]
    actual = lines.interpolate(np.arange(len(shapes)), fraction * lines.lengths_m)
    assert_allclose(actual, expected, atol=1e-6)


def test_resampling_spaces_points_along_the_line():
    lines = Polylines.from_arrays([CORNER, SINGLE_POINT, STRAIGHT]).resample_evenly(
        np.array([3, 2, 3])
    )
    assert_allclose(lines[0], [(0, 0), (30, 5), (30, 40)])
    assert_allclose(lines[1], SINGLE_POINT * 2)
    assert_allclose(lines[2], [(100, 100), (100, 105), (100, 110)])
    assert Polylines.from_arrays([CORNER, STRAIGHT]).resample_evenly(4).counts.tolist() == [4, 4]


def test_densifying_splits_only_long_steps():
    lines = Polylines.from_arrays([CORNER, [], STRAIGHT]).densify(25)
    assert lines.counts.tolist() == [5, 0, 2]
    assert_allclose(lines.xy, [(0, 0), (15, 0), (30, 0), (30, 20), (30, 40), *STRAIGHT])


@given(line_lists, st.floats(10, 500))
def test_densifying_preserves_vertices_and_length(shapes, spacing_m):
    lines = Polylines.from_arrays(shapes)
    dense = lines.densify(spacing_m)
    assert dense.step_lengths_m.max() <= spacing_m + 1e-9
    assert_allclose(dense.lengths_m, lines.lengths_m)
    for index, shape in enumerate(shapes):
        assert set(shape) <= set(map(tuple, dense[index]))


def test_single_point_becomes_a_zero_length_linestring():
    assert shapely.to_wkt(
        Polylines.from_arrays([SINGLE_POINT, STRAIGHT]).to_shapely()
    ).tolist() == [
        "LINESTRING (7 7, 7 7)",
        "LINESTRING (100 100, 100 110)",
    ]


def test_diameter_is_that_of_the_minimum_enclosing_circle():
    equilateral = [(0, 0), (100, 0), (50, 50 * np.sqrt(3))]
    diameters_m = Polylines.from_arrays([CORNER, SINGLE_POINT, equilateral]).compute_diameters_m()
    assert diameters_m == pytest.approx([50, 0, 200 / np.sqrt(3)])


def test_simplifying_drops_vertices_within_tolerance_and_rounds():
    lines = Polylines.from_arrays([[(0.2, 0), (50, 2), (100, 0), (100, 80.4)]])
    assert lines.simplify(3).xy.tolist() == [[0, 0], [100, 0], [100, 80]]
    assert lines.simplify(1).counts.tolist() == [4]


def test_non_finite_coordinates_do_not_affect_later_lines():
    lines = Polylines.from_arrays([[(0, 0), (np.inf, 0)], STRAIGHT])
    assert_allclose(lines.arc_lengths_m[2:], [0, 10])
