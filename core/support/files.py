"""Write output files without ever losing one."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from uuid import uuid4

from .errors import InputError


def check_output(
    path: str | Path, suffixes: Collection[str], inputs: Iterable[str | Path | None] = ()
) -> Path:
    """Refuse, before any work starts, a path that cannot be written or that is an input."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: its name must end in {', '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Choose another name.")
    if path.exists() and any(p and Path(p).exists() and path.samefile(p) for p in inputs):
        raise InputError(f"Writing {path} would overwrite an input. Choose another name.")
    _write_beside(path, b"").unlink()
    return path


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Leave either the old file or the whole new one, whatever interrupts us."""
    data = content.encode() if isinstance(content, str) else content
    _write_beside(Path(path), data).replace(Path(path).resolve())


def _write_beside(path: Path, data: bytes) -> Path:
    draft = path.resolve().with_name(f".trigrad-{uuid4().hex}")
    try:
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(0, "it is read-only")
        draft.write_bytes(data)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    return draft
