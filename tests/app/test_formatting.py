import pytest

from trajleak.app import formatting


@pytest.mark.parametrize(
    ("fraction", "expected"),
    [
        (0, "0%"),
        (0.0004, "<0.1%"),
        (0.012, "1.2%"),
        (0.5, "50%"),
        (0.996, "99.6%"),
        (0.9996, ">99.9%"),
        (1, "100%"),
    ],
)
def test_default_percent_is_zero_or_hundred_only_when_exact(fraction, expected):
    assert formatting.format_percent(fraction) == expected


def test_percent_with_fixed_decimals():
    assert formatting.format_percent(0.12345, decimals=2) == "12.35%"
    assert formatting.format_whole_percent(0.012) == "1%"
    assert formatting.format_percent_range(0.2, 0.404) == "20–40%"


@pytest.mark.parametrize(("rate", "expected"), [(0.496, "50%"), (0.5, "50%"), (0.501, "51%")])
def test_rate_above_cap_never_rounds_down_to_cap(rate, expected):
    assert formatting.format_capped_rate(rate, 0.5) == expected


@pytest.mark.parametrize(
    ("distance_m", "expected", "expected_bound"),
    [
        (0, "0 m", "10 m"),
        (41, "41 m", "50 m"),
        (999.4, "999 m", "1.0 km"),
        (999.5, "1.0 km", "1.0 km"),
        (1201, "1.2 km", "1.3 km"),
    ],
)
def test_distance_rounds_to_nearest_and_bound_rounds_up(distance_m, expected, expected_bound):
    assert formatting.format_distance(distance_m) == expected
    assert formatting.format_distance_bound(distance_m) == expected_bound


def test_count_has_thousands_separators():
    assert formatting.format_count(1_234_567.0) == "1,234,567"


def test_epsilon_is_rounded_up():
    assert [formatting.format_epsilon(value) for value in (4.81, 2538.2)] == ["4.9", "2,539"]
