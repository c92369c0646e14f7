import numpy as np
import pandas as pd

from helpers.dashboard import extract_table_rows
from trajleak.app.dashboard.pages.benchmark.tables import format_scores_table


def test_scores_table_shows_the_longer_half_of_each_interval_and_never_zero():
    row = {"model": "t2vec", "method": "eia", "k": np.nan, "mean_rank": 1.5, "hr_10": 0.25}
    row |= {"hd_m": 1500, "hd_m_low": 1490, "hd_m_high": 1530}
    row |= {"f1": 0.5, "f1_low": 0.4999, "f1_high": 0.5001}
    references = pd.DataFrame([{"method": "blind", "k": np.nan, "hd_m": 2000}])
    heading, scores, blind = extract_table_rows(
        format_scores_table(pd.DataFrame([row]), references, ["hd_m", "f1"])
    )
    assert heading == ["", "", "HD, m", "F1"]
    assert scores[1:] == ["EIA", "1,500 ±30", "0.500* ±.001"]
    assert blind == ["", "Blind guess", "2,000", "–"]
