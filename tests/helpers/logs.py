"""Trip files along one parallel, for the tests of repairs and segmentation."""

import numpy as np
import pandas as pd

from trajleak.core.geometry.projection import Projection
from trajleak.core.trips.reading import read_trips

PROJECTION = Projection(10.0, 50.0)


def make_eastward_file(**trips):
    """Build a file of trips along a parallel, each given as ``(x in metres, times in seconds)``."""
    rows = [
        (name, x, time_s)
        for name, (x_m, times_s) in trips.items()
        for x, time_s in zip(x_m, times_s, strict=True)
    ]
    names, x_m, times = zip(*rows, strict=True)
    lon, lat = PROJECTION.to_degrees(np.column_stack([x_m, np.zeros(len(x_m))])).T
    return read_trips(pd.DataFrame({"trip_id": names, "time": times, "lon": lon, "lat": lat}))


def get_x_m_by_id(trip_file):
    lines = trip_file.project_trips(PROJECTION).lines
    return {name: lines[row][:, 0].round().tolist() for row, name in enumerate(trip_file.ids)}
