"""Keywords accept the values that pandas and GeoPandas accept, and errors name the right one."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest

import trajleak

POINTS = pd.DataFrame({"time": [0, 15], "lon": [-8.61, -8.60], "lat": [41.15, 41.16]})


def test_a_leading_tilde_is_the_home_directory(tmp_path, monkeypatch):
    home_directory = tmp_path / "home"
    home_directory.mkdir()
    monkeypatch.setenv("HOME", str(home_directory))
    monkeypatch.setenv("USERPROFILE", str(home_directory))
    monkeypatch.chdir(tmp_path)
    np.save(home_directory / "vectors.npy", np.eye(4))
    release = trajleak.protect_embeddings("~/vectors.npy", defence="project", strength=2)
    release.save("~/shared.parquet")
    assert len(pd.read_parquet(home_directory / "shared.parquet")) == 4
    assert list(tmp_path.iterdir()) == [home_directory]


def test_a_tilde_that_names_no_user_is_part_of_the_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    POINTS.to_csv(tmp_path / "~trips.csv", index=False)
    assert trajleak.inspect_input("~trips.csv").point_count == 2


@pytest.mark.parametrize("crs", [32629, np.int64(32629), pyproj.CRS(32629)])
def test_crs_may_be_an_epsg_code_or_a_pyproj_object(crs):
    points = gpd.points_from_xy(POINTS["lon"], POINTS["lat"], crs=4326).to_crs(32629)
    table = pd.DataFrame({"time": POINTS["time"], "x": points.x, "y": points.y})
    bounds = trajleak.inspect_input(table, crs=crs).bounds
    assert bounds == pytest.approx((-8.61, 41.15, -8.60, 41.16))


@pytest.mark.parametrize("keyword", ["limit", "fail_above"])
def test_a_risk_limit_out_of_range_is_named(keyword):
    with pytest.raises(trajleak.TrajleakError, match=f"`{keyword}` must be from 0 to 1"):
        trajleak.audit_embeddings(POINTS, np.eye(1), roads="roads.graphml", **{keyword: 5})


def test_embedding_another_citys_trips_names_the_study():
    with pytest.raises(trajleak.TrajleakError, match="`study`, 'La Serena, Chile'"):
        trajleak.embed_trips(POINTS, model="t2vec")
