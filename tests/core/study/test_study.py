from typing import get_type_hints

import numpy as np
import pytest

from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.errors import NotBuiltError
from trajleak.core.study.keys import AttackKey, Pair, format_defence_result_key
from trajleak.core.study.storage import manifest
from trajleak.core.study.study import DEFENCE_EXAMPLE_COUNT, Study, demo_folder

ENCODER_KEY = Pair("t2vec", 128)


@pytest.fixture(scope="module")
def demo():
    return Study(demo_folder())


def test_manifest_types_describe_every_stored_record(demo):
    for key, record in demo.results.items():
        if manifest.is_encoder_record(record):
            record_type = manifest.EncoderRecord
        elif manifest.is_attack_record(record):
            record_type = manifest.AttackRecord
        elif key == "data":
            record_type = manifest.DataRecord
        else:
            record_type = manifest.DefenceRecord
        assert record_type.__required_keys__ <= set(record) <= set(get_type_hints(record_type)), key


def test_scores_select_the_part_count_and_the_shuffled_control(demo):
    ara2 = AttackKey("ara2", 100)
    errors_m = demo.scores(ENCODER_KEY, ara2)["hd_m"]
    assert len(errors_m) == len(demo.targets.trips)
    assert errors_m.mean() < demo.scores(ENCODER_KEY, ara2, shuffled=True)["hd_m"].mean()
    assert not errors_m.equals(demo.scores(ENCODER_KEY, ara2, k=2)["hd_m"])


@pytest.mark.parametrize(
    ("encoder_key", "attack_key", "message"),
    [
        (Pair("t2vec", 7), None, "no t2vec at d = 7. It holds neutraj at d = 64"),
        (ENCODER_KEY, AttackKey("ridge"), "no ridge result for t2vec at d = 128"),
    ],
)
def test_missing_result_raises_not_built_error(demo, encoder_key, attack_key, message):
    with pytest.raises(NotBuiltError, match=message):
        demo.get_record(encoder_key, attack_key)


def test_defended_reconstructions_are_the_adaptive_and_the_non_adaptive_row(demo):
    setting = DefenceSetting("noise", 0.3)
    file_name = f"{format_defence_result_key(ENCODER_KEY, setting)}.parquet"
    stored = demo.store.read_table(file_name, None)["detail_route_recovered"].to_numpy()
    for index in range(5):
        details = demo.get_defended_reconstructions(ENCODER_KEY, setting, index).details
        expected = stored[[index, index + DEFENCE_EXAMPLE_COUNT]]
        np.testing.assert_array_equal(details["route_recovered"], expected)
