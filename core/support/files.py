"""Write output files without ever losing one, or showing it to more people than before."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IMODE, S_IRWXG
from uuid import uuid4

from .errors import InputError

_ACCESS_LIST = "system.posix_acl_access"  # where Linux keeps it


def check_output(
    path: str | Path, suffixes: Collection[str], inputs: Iterable[str | Path | None] = ()
) -> Path:
    """Refuse, before any work starts, a path that cannot be written or that is an input."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: its name must end in {', '.join(suffixes)}.")
    if any(source and _is_same_file(path, source) for source in inputs):
        raise InputError(f"Writing {path} would overwrite an input. Choose another name.")
    with _draft_for(path):
        return path


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Leave either the old file or the whole new one, whatever interrupts us."""
    with _draft_for(path) as (draft, target):
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)


@contextmanager
def _draft_for(path: str | Path) -> Iterator[tuple[Path, Path]]:
    """Yield an empty file, and the file beside it that it is to replace. Leave no draft behind."""
    target = Path(os.path.realpath(path))  # a link stays a link
    draft = target.parent / f".trigrad-{uuid4().hex}"
    try:
        if replaces := target.is_symlink() or target.exists():
            if not target.is_file():
                raise OSError(0, "it is a folder" if target.is_dir() else "it is not a plain file")
            os.close(os.open(target, os.O_WRONLY))  # fails if it is read-only, or locked
        draft.touch(0o600 if replaces else 0o666, exist_ok=False)
        yield draft, target
    except OSError as error:
        remedy = "Choose another place."
        if isinstance(error, PermissionError) and os.path.lexists(target):
            remedy = "If another program has it open, close it. If it is read-only, save elsewhere."
        raise InputError(f"Cannot write {path}: {error.strerror}. {remedy}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_permissions(old: Path, new: Path) -> None:
    """Give the new file the old one's owner, group, mode and access list, as far as we may."""
    found = old.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, found.st_gid), (found.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    mode = S_IMODE(found.st_mode)
    if new.stat().st_gid != found.st_gid:
        mode &= ~S_IRWXG  # these rights were given to another group
    elif sys.platform == "linux":
        with suppress(OSError):
            os.removexattr(new, _ACCESS_LIST)  # one inherited from the folder
        with suppress(OSError):
            os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    with suppress(OSError):  # some file systems have no modes
        new.chmod(mode)


def _is_same_file(one: Path, other: str | Path) -> bool:
    with suppress(OSError, ValueError):  # one of them does not exist, or is no path at all
        return one.samefile(other)
    return False
