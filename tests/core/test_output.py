"""Saved files and piped text."""

import errno
import os
import struct
import subprocess
import sys
from pathlib import Path
from stat import S_IMODE

import pytest

import trigrad
from trigrad.core.support.files import check_output, write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="changes owners")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "r.csv").write_text("old")
    umask = os.umask(0o022)
    yield tmp_path / "r.csv"
    os.umask(umask)


def mode_of(path):
    return S_IMODE(path.stat().st_mode)


def raising(error):
    def fail(*_):
        raise error

    return fail


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755], ids=oct)
def test_saving_keeps_the_mode_and_the_draft_is_private(old, six_houses, monkeypatch, mode):
    old.chmod(mode)
    draft_modes, write = [], Path.write_bytes
    monkeypatch.setattr(
        Path,
        "write_bytes",
        lambda file, data: draft_modes.append(mode_of(file)) or write(file, data),
    )
    trigrad.fit(*six_houses).save(old)
    assert (mode_of(old), draft_modes) == (mode, [0o600])
    assert old.read_text("utf-8").startswith("term")


@posix
def test_a_new_file_follows_the_umask(old):
    write_atomically(old.with_name("new.csv"), "new")
    assert mode_of(old.with_name("new.csv")) == 0o644


@posix
def test_a_link_stays_a_link(old):
    link = old.with_name("link.csv")
    link.symlink_to(old)
    old.chmod(0o600)
    write_atomically(link, "new")
    assert (link.is_symlink(), old.read_text(), mode_of(old)) == (True, "new", 0o600)


@as_root
def test_saving_keeps_the_owner_or_else_takes_away_the_groups_rights(old, monkeypatch):
    os.chown(old, 1234, 5678)
    old.chmod(0o640)
    write_atomically(old, "new")
    assert (old.stat().st_uid, old.stat().st_gid, mode_of(old)) == (1234, 5678, 0o640)

    monkeypatch.setattr(os, "chown", raising(PermissionError()))
    write_atomically(old, "newer")
    assert mode_of(old) == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's access lists")
def test_saving_keeps_the_files_access_list_and_not_the_folders(old):
    # Tag, rights and id: the owner may write, user 1234 may read, and the group may do nothing.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(old.parent, "system.posix_acl_default", rights)
    except OSError:
        pytest.skip("this file system has no access lists")
    write_atomically(old, "new")
    assert "system.posix_acl_access" not in os.listxattr(old)

    os.setxattr(old, "system.posix_acl_access", rights)
    write_atomically(old, "newer")
    assert os.getxattr(old, "system.posix_acl_access") == rights


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("os.open", PermissionError(errno.EACCES, "Permission denied"), "has it open, close it"),
        ("os.replace", PermissionError(errno.EACCES, "Access is denied"), "has it open, close it"),
        ("pathlib.Path.write_bytes", OSError(errno.ENOSPC, "No space left"), "No space left"),
    ],
)
def test_a_failed_save_says_why_and_changes_nothing(old, monkeypatch, call, error, message):
    with monkeypatch.context() as patch, pytest.raises(trigrad.InputError, match=message):
        patch.setattr(call, raising(error))
        write_atomically(old, "new")
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_an_interrupted_save_leaves_no_draft(old, monkeypatch):
    monkeypatch.setattr(os, "replace", raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        write_atomically(old, "new")
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


@posix
@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("r.csv", Path.mkdir, "it is a folder"),
        ("r.csv", lambda path: os.mkfifo(path), "not a plain file"),
        ("r.csv", lambda path: path.symlink_to(path), "not a plain file"),
        ("missing/r.csv", id, "No such file"),
        ("r" * 300 + ".csv", id, "too long"),
    ],
    ids=["folder", "pipe", "loop of links", "no folder", "long name"],
)
def test_a_place_that_cannot_take_a_file_is_refused_before_any_work(tmp_path, name, make, message):
    make(tmp_path / name)
    with pytest.raises(trigrad.InputError, match=message):
        check_output(tmp_path / name, [".csv"])


def test_piped_output_is_utf_8_whatever_the_code_page(tmp_path):
    cities = "".join(f"{i},{'Łódź' if i + 7 * (i % 3) > 25 else 'Zürich'}\n" for i in range(40))
    (tmp_path / "t.csv").write_text("größe,city\n" + cities, "utf-8")
    command = [sys.executable, "-m", "trigrad", "fit", "t.csv", "--target=city", "--predict=39"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert "Łódź" in done.stdout.decode("utf-8")
    assert "größe" in done.stderr.decode("utf-8")
