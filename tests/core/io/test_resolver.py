import pandas as pd
import pytest

from trajleak.core.errors import InputError
from trajleak.core.io.formats.frames import load_frame
from trajleak.core.io.resolver import ColumnUsage, Role, iter_role_columns, resolve_columns

ROLES = (Role("key", "key=code number", "key_column"), Role("size", "size", "size_column"))


@pytest.mark.parametrize(
    ("names", "explicit_names", "expected"),
    [
        (["Size (m)", "number", "K-E-Y"], {}, {"key": 2, "size": 0}),
        (["box.size", "other"], {}, {"size": 0}),
        (["box.size", "size"], {}, {"size": 1}),
        (["key", "size"], {"key": "SIZE"}, {"key": 1}),
        (["key", "other"], {"size": "2"}, {"key": 0, "size": 1}),
    ],
)
def test_an_explicit_name_beats_synonyms_in_their_order(names, explicit_names, expected):
    assert resolve_columns(names, ROLES, explicit_names).indices == expected


def test_columns_without_a_role_are_reported_as_ignored():
    usage = resolve_columns(["number", "key", "fare"], ROLES, {}).usage
    assert usage == ColumnUsage(used=(("key", "key"),), ignored=("number", "fare"))


@pytest.mark.parametrize(
    ("names", "explicit_names", "message"),
    [
        (["key"], {"size": "width"}, "no column 'width', which `size_column` names"),
        (["0", "1"], {"size": "2"}, "no column '2'"),
        (["key", "key"], {}, "two columns named 'key'"),
    ],
)
def test_an_absent_or_repeated_name_is_refused(names, explicit_names, message):
    with pytest.raises(InputError, match=message):
        resolve_columns(names, ROLES, explicit_names)


def test_equal_synonyms_are_refused_only_if_their_values_differ():
    def read_keys(codes):
        table = load_frame(pd.DataFrame({"code": codes, "key": [1, 2]}))
        [(columns, _)] = iter_role_columns(table, resolve_columns(table.column_names, ROLES, {}))
        return columns["key"].cells.to_pylist()

    assert read_keys(["1", "2"]) == read_keys([None, None]) == [1, 2]
    with pytest.raises(InputError, match=r"Either 'key' or 'code'.*`key_column`"):
        read_keys([1, 3])
