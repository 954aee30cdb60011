"""Writing files: each is replaced whole or left as it was, whatever goes wrong."""

import errno
import os
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread

from derive.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write instead. It takes the place of `path` if the block ends without an error."""
    with _reported(path):
        if path.exists() and not path.is_file():  # a device or a pipe has nothing to lose
            yield path
            return
        target = Path(os.path.realpath(path))  # a link stays a link
        if target.exists() and not os.access(target, os.W_OK):  # renaming would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        draft = target.with_name(f".derive-{os.urandom(6).hex()}")
        try:
            draft.touch(exist_ok=False)
            with suppress(OSError):  # it is new, or the file system has no modes
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


def write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_all(files: Mapping[Path, bytes]) -> None:
    """All of them, with their folders, or none: once each is written, only renaming is left."""
    missing = {folder for path in files for folder in path.parents if not os.path.exists(folder)}
    with _uninterrupted():
        try:
            with ExitStack() as drafts:
                for path, content in files.items():
                    with _reported(path):
                        path.parent.mkdir(parents=True, exist_ok=True)
                    drafts.enter_context(replacing(path)).write_bytes(content)
        except InputError:
            for folder in sorted(missing, reverse=True):
                with suppress(OSError):
                    folder.rmdir()
            raise


def remove(path: Path, top: Path) -> None:
    """Delete a file, and the folders below `top` that this leaves empty."""
    with _reported(path):
        path.unlink()
    with suppress(OSError):
        for folder in path.relative_to(top).parents[:-1]:
            (top / folder).rmdir()


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", str(path)) from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C until the block is over."""
    held: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    previous = {n: signal.signal(n, lambda number, _: held.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for received in held:
            signal.raise_signal(received)
