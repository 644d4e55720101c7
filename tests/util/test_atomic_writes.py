"""A file is replaced whole or not at all."""

import errno
import os
import subprocess
import sys

import pytest

from sapwood._util.files import open_atomically, write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    return tmp_path / "model"


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_only_the_old_file(old, monkeypatch, error):
    def fail(descriptor):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        write_atomically(old, b"new")
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


@posix
def test_a_kill_in_the_middle_leaves_the_old_file(old):
    script = (
        "import resource, signal, sys; from sapwood._util.files import write_atomically;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
        "write_atomically(sys.argv[1], bytes(1000))"
    )
    assert subprocess.run([sys.executable, "-c", script, old]).returncode < 0
    assert sorted(path.read_bytes() for path in old.parent.iterdir()) == [bytes(100), b"old"]


@posix
def test_a_link_is_followed_and_permissions_stay(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", 0o600)


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write_atomically(tmp_path / "absent" / "model", b"new")
    assert caught.value.filename == str(tmp_path / "absent" / "model")


def test_a_stream_appears_only_when_it_is_whole(old):
    with pytest.raises(FileNotFoundError) as caught, open_atomically(old) as file:
        file.write(b"new")
        old.with_name("input").read_bytes()
    assert caught.value.filename.endswith("input")
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]
    with open_atomically(old) as file:
        file.writelines([b"ne", b"w"])
        file.flush()
        assert old.read_bytes() == b"old"
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"new"]


def test_a_read_only_file_is_refused(old):
    old.chmod(0o444)
    with pytest.raises(PermissionError) as caught:
        write_atomically(old, b"new")
    assert caught.value.filename == str(old)
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


@posix
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_standard_output_is_added_to_and_not_replaced(old, name):
    old.with_name("link").symlink_to("/dev/stdout")
    script = "import sys, sapwood._util.files as f; f.write_atomically(sys.argv[1], b'new')"
    with old.open("ab") as log:
        subprocess.run([sys.executable, "-c", script, old.parent / name], stdout=log, check=True)
    assert old.read_bytes() == b"oldnew"
