import pytest

from trajleak.core.io.csv_writer import write_csv


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((text, f'"\'{text}"') for text in ("=1+1", "+1", "-1", "@A1", " =1", "\tx", "＝1", "'a")),
        ("a;=1+1", '"a;=1+1"'),
        ('São "João"', '"São ""João"""'),
        (-1.5, "-1.5"),
    ],
)
def test_formula_text_is_escaped_and_numbers_are_not(tmp_path, cell, expected):
    write_csv(tmp_path / "out", {"=name": [cell]})
    assert (tmp_path / "out").read_bytes() == f'"\'=name"\r\n{expected}\r\n'.encode("utf-8-sig")
