import pytest

from trajleak.core.attacks.divisions import get_division_indices, select_division_points
from trajleak.core.errors import InputError
from trajleak.core.geometry.polylines import Polylines


@pytest.mark.parametrize(
    ("part_count", "expected"), [(1, [0, 4]), (2, [0, 2, 4]), (4, [0, 1, 2, 3, 4])]
)
def test_part_count_selects_evenly_spaced_points(part_count, expected):
    lines = Polylines.from_arrays([[(x, 0) for x in range(5)]] * 2)
    assert select_division_points(lines, part_count)[1][:, 0].tolist() == expected


def test_unsupported_part_count_is_rejected():
    with pytest.raises(InputError, match="1, 2 or 4 parts, not 3"):
        get_division_indices(3)
