import os
from pathlib import Path

import pytest

from spark_updates.model.errors import SparkUpdatesError
from spark_updates.sources.atomic import write_atomically


def test_a_link_is_followed_and_the_mode_kept(tmp_path):
    target, link = tmp_path / "report", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert (target.read_text(), target.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    target = tmp_path / "report"
    target.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(SparkUpdatesError, match="No space left"):
        write_atomically(target, b"new")
    assert (target.read_text(), list(tmp_path.iterdir())) == ("old", [target])


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, b"new")
    assert (os.read(reader, 9), pipe.is_fifo()) == (b"new", True)
    os.close(reader)


@pytest.mark.parametrize(("name", "cause"), [("absent/report", "folder does not exist"), (".", "Is a directory")])
def test_a_bad_target_is_named(tmp_path, name, cause):
    with pytest.raises(SparkUpdatesError, match=cause):
        write_atomically(Path(tmp_path, name), b"new")
