import pandas as pd
import pytest

from helpers.streets import list_segments, make_line_frame
from trajleak.core.errors import InputError
from trajleak.core.roads.network import ROAD_CLASSES
from trajleak.core.roads.reading import read_roads, read_roads_with_summary


def make_star_frame(**columns):
    """Return a line from the origin to ``(index, 1)`` for each row of `columns`."""
    row_count = len(next(iter(columns.values())))
    return make_line_frame(*([(0, 0), (index, 1)] for index in range(row_count)), **columns)


def describe_directions(roads, row_count):
    """Return a character for each line of a star: along (>), against (<), both (=) or none (x)."""
    segments = list_segments(roads)
    lines = [[[0, 0], [index, 1]] for index in range(row_count)]
    return "".join("x><="[(line in segments) + 2 * (line[::-1] in segments)] for line in lines)


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.parquet", "a.csv"])
def test_lines_meet_at_shared_points_and_not_at_other_crossings(tmp_path, name):
    frame = make_line_frame(
        [(0, 0), (1, 0), (2, 0)],
        [(1, 0), (1, 1), (0.5, -1)],
        [(2, 0), (3, 0)],
        Oneway=[None, "-1", None],
        fclass=["Primary", "unclassified", "footway"],
        surface=["a", "b", "c"],
    )
    path = tmp_path / name
    if name == "a.csv":
        path.write_text("Our streets\n\n" + frame.to_csv(sep=";"), encoding="utf-8")
    elif name == "a.parquet":
        frame.to_crs(32632).to_parquet(path)
    else:
        frame.to_crs(32632).to_file(path)
    roads, summary = read_roads_with_summary(path)
    assert list_segments(roads) == [
        [[0, 0], [1, 0]],
        [[0.5, -1], [1, 1], [1, 0]],
        [[1, 0], [0, 0]],
        [[1, 0], [2, 0]],
        [[2, 0], [1, 0]],
    ]
    assert sorted(ROAD_CLASSES[index] for index in roads.classes) == ["other"] + ["primary"] * 4
    assert summary.excluded_count == 1
    assert {("oneway", "Oneway"), ("highway", "fclass")} < set(summary.columns.used)
    assert "surface" in summary.columns.ignored


def test_lines_that_share_no_points_meet_where_they_cross():
    frame = make_line_frame([(2, 0), (0, 0)], [(1, -1), (1, 1)], oneway=[True, True])
    assert list_segments(read_roads(frame)) == [
        [[1, -1], [1, 0]],
        [[1, 0], [0, 0]],
        [[1, 0], [1, 1]],
        [[2, 0], [1, 0]],
    ]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"oneway": ["B", "F", "T"]}, "=><"),
        ({"oneway": ["F", "T"], "fclass": ["primary"] * 2}, "><"),
        ({"ONE_WAY": ["Y", "N", ""]}, ">=="),
        ({"Oneway": ["FT", "TF", "N", None]}, "><x="),
        ({"oneway": [1.0, 0.0, -1.0, None]}, ">=<="),
        ({"direction": [1, 0, -1]}, ">=<"),
        ({"Direction": ["One-way", "two way", "Backward"]}, ">=<"),
        ({"DIR_TRAVEL": ["F", "T", "B"]}, "><="),
        ({"bidirectional": [True, False]}, "=>"),
        ({"directed": [1, 0, 1], "dir_flag": [1, 0, -1]}, ">=<"),
        ({"directed": [1, 1], "allowed_uses": ["bike;auto", "walk, bike"]}, ">x"),
        ({"highway": [["primary", "trunk"], "['footway', 'steps']", None]}, "=x="),
        ({"highway": ["primary", None], "waterway": [None, None]}, "=x"),
        ({"railway": [None, "rail"]}, "=x"),
        ({"tags": [{"highway": "primary", "oneway": "yes"}, {"barrier": "wall"}]}, ">x"),
        ({"oneway:bicycle": ["no", None], "route": ["A1", "A2"]}, "=="),
    ],
    ids=str,
)
def test_attributes_decide_the_directions(columns, expected):
    roads = read_roads(make_star_frame(**columns))
    assert describe_directions(roads, len(expected)) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"oneway": ["no", "sometimes"]}, "Row 2 has 'sometimes' under oneway"),
        ({"direction": [1, 2]}, "Row 2 has '2' under direction"),
        ({"oneway": ["T", "F"]}, "true and false, or against and along"),
        ({"sentido": ["unico", "duplo"]}, "under sentido, which may be a direction"),
        ({"flow": ["", "FT"]}, "Row 2 has 'FT' under flow"),
    ],
    ids=str,
)
def test_a_direction_that_is_not_understood_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_roads(make_star_frame(**columns))


def test_an_edge_list_with_reversed_pairs_is_directed():
    lines = [[(0, 0), (0, 1)], [(0, 1), (0, 0)], [(0, 0), (1, 1)]]
    frame = make_line_frame(*lines, u=[1, 2, 1], v=[2, 1, 3])
    assert describe_directions(read_roads(frame), 2) == "=>"
    assert describe_directions(read_roads(frame.iloc[1:]), 2) == "=="


@pytest.fixture
def gmns_directory(tmp_path):
    nodes = {"node_id": [7, 8, 9], "x_coord": [10, 10, 10.001], "y_coord": [50, 50.001, 50.001]}
    links = {"from_node_id": [7, 9], "to_node_id": [8, 7], "directed": [0, 1], "dir_flag": [0, -1]}
    pd.DataFrame(nodes).to_csv(tmp_path / "node.csv", index=False)
    pd.DataFrame(links | {"geometry_id": [None, "g"]}).to_csv(tmp_path / "link.csv", index=False)
    return tmp_path


def test_gmns_links_take_their_geometry_from_the_other_tables(gmns_directory):
    assert describe_directions(read_roads(gmns_directory), 2) == "=<"
    text = 'geometry_id,geometry\ng,"LINESTRING (10 50, 10.001 50, 10.001 50.001)"\n'
    (gmns_directory / "geometry.csv").write_text(text, encoding="utf-8")
    assert list_segments(read_roads(gmns_directory))[-1] == [[1, 1], [1, 0], [0, 0]]


def test_gmns_links_without_their_nodes_are_refused(gmns_directory):
    with pytest.raises(InputError, match="Give the directory"):
        read_roads(gmns_directory / "link.csv")
    path = gmns_directory / "node.csv"
    pd.read_csv(path)[:2].to_csv(path, index=False)
    with pytest.raises(InputError, match="Line 3 has '9' under from_node_id"):
        read_roads(gmns_directory)


def test_gdals_lines_layer_is_chosen_among_several(tmp_path):
    frame = make_star_frame(highway=["primary", "primary"])
    for layer in ("routes", "multilinestrings"):
        frame[:1].to_file(tmp_path / "a.gpkg", layer=layer)
    with pytest.raises(InputError, match="exactly one layer of lines"):
        read_roads(tmp_path / "a.gpkg")
    frame.to_file(tmp_path / "a.gpkg", layer="lines")
    assert read_roads(tmp_path / "a.gpkg").n_segments == 4


def test_projected_lines_without_a_crs_are_refused():
    frame = make_star_frame(name=["a"]).to_crs(32632).set_crs(None, allow_override=True)
    with pytest.raises(InputError, match="not in degrees"):
        read_roads(frame)
