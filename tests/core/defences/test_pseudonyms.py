import random
import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy.stats import chisquare

from trajleak.core.defences.pseudonyms import Pseudonyms

IDS = np.array(["1372636858620000589", "=1+1", "<script>", "São João"], dtype=object)


def test_mapping_links_each_pseudonym_to_its_original_id(tmp_path):
    pseudonyms = Pseudonyms.from_ids(IDS)
    pseudonyms.build_mapping_file().write(tmp_path / "ids.csv")
    mapping = pd.read_csv(tmp_path / "ids.csv", dtype=str, index_col="trip_id")["original_id"]
    assert sorted(pseudonyms.order) == [0, 1, 2, 3]
    assert mapping[pseudonyms.ids].str.removeprefix("'").tolist() == IDS[pseudonyms.order].tolist()
    assert sorted(mapping) == ["'=1+1", "1372636858620000589", "<script>", "São João"]
    if sys.platform != "win32":
        assert (tmp_path / "ids.csv").stat().st_mode & 0o077 == 0


def test_global_seeds_do_not_reproduce_the_ids():
    def draw_ids_after_seeding():
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        return set(Pseudonyms.from_ids(IDS).ids)

    assert len(draw_ids_after_seeding() | draw_ids_after_seeding() | set(IDS)) == 12


def test_permutations_are_uniform():
    counts = Counter(tuple(Pseudonyms.from_ids(IDS[:3]).order) for _ in range(3000))
    assert len(counts) == 6
    assert chisquare(list(counts.values())).pvalue > 1e-9


def test_private_columns_are_permuted_with_their_rows(tmp_path):
    original_ids = np.array([f"id{index}" for index in range(30)], dtype=object)
    mapping_file = Pseudonyms.from_ids(original_ids).build_mapping_file({"shift_s": -np.arange(30)})
    mapping_file.write(tmp_path / "ids.csv")
    mapping = pd.read_csv(tmp_path / "ids.csv", index_col="original_id")
    assert mapping.loc[original_ids, "shift_s"].tolist() == list(range(0, -30, -1))
