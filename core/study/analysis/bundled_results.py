"""The packaged result tables: the Porto reproduction and the attack paper's published values."""

from functools import cache
from importlib import resources
from pathlib import Path

import pandas as pd

from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.report import Report


@cache
def load_porto_report() -> Report:
    """Return the packaged report of the Porto reproduction."""
    return Report.from_directory(Path(str(resources.files("trajleak.assets") / "porto")))


def get_porto_result(encoder_key: Pair, attack_key: AttackKey) -> pd.Series:
    """Return the Porto results row for an attack and a model, at the nearest available `dim`."""
    rows = load_porto_report().results
    rows = rows[(rows["model"] == encoder_key.model) & (rows["method"] == attack_key.method)]
    rows = rows[rows["queries"].fillna(0) == (attack_key.queries or 0)]
    rows = rows[rows["k"].fillna(MAX_PART_COUNT) == MAX_PART_COUNT]
    return rows.loc[(rows["dim"] - encoder_key.dim).abs().idxmin()]


def load_published_results() -> pd.DataFrame:
    """Return Tables 2 and 3 of the paper, in the columns of `Report.results`."""
    return pd.read_csv(str(resources.files("trajleak.assets") / "published.csv"))
