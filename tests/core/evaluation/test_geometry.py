import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from similaritymeasures import frechet_dist

from trajleak.core.evaluation.geometry import compute_polyline_metrics
from trajleak.core.geometry.polylines import Polylines

point_lists = st.lists(st.tuples(*[st.integers(0, 600)] * 2), min_size=2, max_size=6, unique=True)


@given(point_lists, point_lists)
def test_distances_agree_with_shapely_and_similaritymeasures(a, b):
    actual = compute_polyline_metrics(Polylines.from_arrays([a]), Polylines.from_arrays([b]))
    dense_lines = [shapely.segmentize(shapely.LineString(points), 25) for points in (a, b)]
    assert actual["hd_m"][0] == pytest.approx(shapely.hausdorff_distance(*dense_lines), abs=1e-6)
    assert actual["fd_m"][0] == pytest.approx(
        frechet_dist(*map(shapely.get_coordinates, dense_lines)), abs=1e-6
    )
