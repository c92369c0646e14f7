import pytest

from trajleak.core.errors import InputError
from trajleak.core.vectors import read_vectors


@pytest.fixture
def read_text(tmp_path):
    def read(text):
        (tmp_path / "vectors.CSV").write_bytes(text.encode())
        ids, values = read_vectors(tmp_path / "vectors.CSV")
        return ids.tolist(), values.tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "trip_id,e0,e1\n007,1.0,2\nb,3.5,-4e0\n",
        "\ufeffExport of May;;\r\n\r\nTrip ID;Dim 1;Dim 2\r\n007;1,0;2\r\n;;\r\nb;3,5;-4\r\n",
        "length_km\tid\tv_1\tv_2\n9\t007\t1\t2\n\n8\tb\t3.5\t-4\n",
        "Trip embeddings\n,0,1\n007,1.0,2.0\nb,3.5,-4.0\n",
        "007,1.0,2.0\nb,3.5,-4.0",
        "[1.0,2.0]\t007\n[3.5,-4.0]\tb",
        "trip_id, x1, x2\n007, 1.0, 2.0\n  \nb, 3.5, -4.0\n",
        'trip_id,embedding\n007,"[1.0, 2.0]"\nb,"[ 3.5\n -4. ]"\n',
        "TRIP_ID;Vector\n007;{1,2}\nb;{3.5,-4}\n",
        'id,features\n007,"[[1.0, 2.0]]"\nb,"[[3.5, -4.0]]"\n',
        "id\tembedding\n007\t[1,0; 2,0]\nb\t[3,5; -4,0]\n",
        "id;emb\n007;tensor([1., 2.], device='cuda:0')\nb;array([3.5, -4.], dtype=float32)\n",
        ",Unnamed: 0,id,embedding[0],embedding[1]\n0,0,007,1,2\n1,1,b,3.5,-4\n",
        "e10,trip_id,e2\n2,007,1\n-4,b,3.5\n",
        "id,e,e.1\n007,1,2\nb,3.5,-4\n",
        "trip_id,e0,e1\n007,1,2\nb,3.5,-4\nTotal:,4.5,\n,,\n",
    ],
)
def test_each_spelling_gives_the_same_embeddings(read_text, text):
    assert read_text(text) == (["007", "b"], [[1, 2], [3.5, -4]])


@pytest.mark.parametrize(
    "text",
    [
        ",e0,e1\n0,0,2\n1,3.5,-4\n",
        "Unnamed: 0,e0,e1\n0,0,2\n1,3.5,-4\n",
        "index,e0,e1\n0,0,2\n1,3.5,-4\n",
        "0,0.0,2.0\n1,3.5,-4.0\n",
        "0,2.0\n3.5,-4\n",
        "e0,e1,\n0,2,\n3.5,-4,\n",
        'embedding\n"[0, 2]"\n"[3.5, -4]"\n',
    ],
)
def test_rows_without_ids_are_numbered_from_one(read_text, text):
    assert read_text(text) == (["1", "2"], [[0, 2], [3.5, -4]])


@pytest.mark.parametrize(("prefix", "expected_id"), [("", "1"), ("a,", "a")])
def test_a_list_that_is_not_quoted_is_read_whole(read_text, prefix, expected_id):
    ids, values = read_text(f"{prefix}[0.5,1.5,2.5]\n{prefix.upper()}[3.5,4.5,5.5]\n")
    assert (ids[0], values) == (expected_id, [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]])


def test_a_headerless_first_column_that_repeats_is_a_dimension(read_text):
    assert read_text("0,0.5\n0,1.5\n") == (["1", "2"], [[0, 0.5], [0, 1.5]])


def test_a_totals_label_above_the_last_row_is_an_id(read_text):
    assert read_text("id,e0,e1\nsum,1,2\ntotality,3,4\n")[0] == ["sum", "totality"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (",e0,e1\n90,0.5,2\n0,3.5,4\n", "could be trip ids, or row numbers"),
        ("0.5,1.5\nabout 2,2.5\n", "Line 2 has 'about 2'"),
        ("[1.5,2]\ta\tb\n", "roles are unclear"),
        ("[0,2]\n[3,4]\n", "part of a list"),
        ("a\t[1.5,2.25]\nb\t[3.5,4.2", "Line 2 .* cut short"),
        ("trip_id,e0,e1\na,1,2\nb,3\n", r"Row 2 \(trip 'b'\) has a missing"),
        ("trip_id,e0,e1\na,1,2\nb,3,x\n", "Line 3 has 'x' under e1"),
        ("trip_id,e0,e1,e2\na,NaN,NaN,NaN\nb,3,4,5\n", r"Row 1 \(trip 'a'\) has a missing"),
        ("trip_id,e0,e1\na,1,2\n,3,4\n", "Line 3 .* needs its trip's id"),
        ("trip_id,embedding\na,[1 2]\nb,[1 ... 2]\n", r"Line 3 has '\.\.\.'"),
        ('trip_id,embedding\na,"[[1, 2], [3, 4]]"\n', "not a number"),
        ('trip_id,embedding\na,"[1, 2]"\nb,[]\n', "Row 2 .* has no embedding"),
        ("id,a0,a1,a2,b0,b1\nt,1,2,3,4,5\n", "all of its columns 'a0 … a2', 'b0 … b1', or only"),
        (",e0,e1\n905,0.5,2\n17,3.5,4\n", "could be trip ids, or row numbers"),
        ("#DIV/0!,1.5\n0.5,2.5\n1.5,3.5\n", "Row 1 has a missing"),
        ("#N/A,#N/A\n0.5,2.5\n1.5,3.5\n", "Row 1 has a missing"),
        (",e0,e1\n1,0.5,2\n0,3.5,4\n", "could be trip ids, or row numbers"),
        (",e0,e1\n2,0.5,2\n3,3.5,4\n", "could be trip ids, or row numbers"),
        (",journey,e0,e1\n0,b,0.5,2\n1,a,3.5,4\n", "no column named trip_id"),
        (",journey,e0,e1\n50,b,0.5,2\n90,a,3.5,4\n", "no column named trip_id"),
        ("# id,e0,e1\n1.372636853620000512e+18,0.5,2\n", "rounded"),
        ("id,e0,e1\n1.37264E+12,0.5,2\n", "rounded"),
    ],
)
def test_bad_or_ambiguous_text_is_refused_with_its_cause(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)
