import sys

import pytest

from trajleak.core.io.atomic import atomic_write_path


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_write_creates_parent_directories_and_leaves_no_temporary_file(tmp_path):
    with atomic_write_path(tmp_path / "a" / "b" / "out") as staged_path:
        staged_path.write_bytes(b"new")
    assert read_directory(tmp_path / "a" / "b") == {"out": b"new"}


def test_old_content_is_visible_until_the_block_exits(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with atomic_write_path(path) as staged_path:
        staged_path.write_bytes(b"new")
        assert path.read_bytes() == b"old"
    assert read_directory(tmp_path) == {"out": b"new"}


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_failed_write_leaves_only_the_old_file(tmp_path, error):
    def write_partially():
        with atomic_write_path(tmp_path / "out") as staged_path:
            staged_path.write_bytes(b"ne")
            raise error

    (tmp_path / "out").write_bytes(b"old")
    with pytest.raises(error):
        write_partially()
    assert read_directory(tmp_path) == {"out": b"old"}


def test_overlapping_writers_use_separate_temporary_files(tmp_path):
    with atomic_write_path(tmp_path / "out") as outer_path:
        outer_path.write_bytes(b"outer")
        with atomic_write_path(tmp_path / "out") as inner_path:
            inner_path.write_bytes(b"inner")
    assert read_directory(tmp_path) == {"out": b"outer"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_private_write_restricts_an_existing_file(tmp_path):
    path = tmp_path / "out"
    path.touch()
    path.chmod(0o644)
    with atomic_write_path(path, private=True) as staged_path:
        staged_path.write_bytes(b"new")
    assert path.stat().st_mode & 0o777 == 0o600
