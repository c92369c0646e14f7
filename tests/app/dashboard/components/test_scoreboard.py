import pandas as pd

from helpers.dashboard import extract_table_rows
from trajleak.app.dashboard.components.scoreboard import format_scoreboard


def test_scores_have_units_and_a_missing_score_is_a_dash():
    scores = pd.Series(
        {"route_recovered": 0.874, "start_error_m": 42, "end_error_m": 1340, "hd_m": 90, "f1": 0.5}
    )
    _, group_row, score_row = extract_table_rows(format_scoreboard({"Knew": {"ara1": scores}}))
    assert group_row == ["Knew"]
    assert score_row == ["ARA-1 paper’s", "87%", "42 m", "1.3 km", "90 m", "–", "0.50"]
