"""Writing a file whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from knowtrace.core.errors import KnowtraceError, printable

FilePath: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def file_errors(path: FilePath, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KnowtraceError(f"Cannot {action} {printable(str(path))}: {error.strerror or error}.") from error


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete."""
    with file_errors(path, "write"):
        target = Path(path).expanduser()
        if target.exists() and not target.is_file():  # A device or a pipe must not be replaced.
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".knowtrace-{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
