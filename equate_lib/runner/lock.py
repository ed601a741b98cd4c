"""One run at a time in a folder, whose private part only its owner can read."""

from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, SoftFileLock

from equate_lib.errors import InputError
from equate_lib.runner.layout import CONTROL, PRIVATE


def make_private(root: Path) -> None:
    try:
        root.mkdir(parents=True, exist_ok=True)
        (root / PRIVATE).mkdir(mode=0o700, exist_ok=True)
        (root / PRIVATE).chmod(0o700)
        (root / CONTROL).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{root} cannot serve as the run folder: {error.strerror}. Choose another with --out."
        ) from None


def lock(root: Path) -> BaseFileLock:
    """It ends with the process, however that ends."""
    make_private(root)
    held: BaseFileLock = FileLock(root / CONTROL / "lock", thread_local=False)
    if not _has_locks(root / CONTROL):
        # This kind is a file that names its process, and is broken once that process has gone.
        held = SoftFileLock(root / CONTROL / "lock.owner", thread_local=False)
    if not _acquired(held):
        raise InputError(
            f"Another run is using {root}. Wait for it to end, or choose another folder with --out."
        )
    return held


def _has_locks(folder: Path) -> bool:
    """Some network file systems refuse every lock, even one that nobody else can know of."""
    probe = FileLock(folder / uuid4().hex)
    if works := _acquired(probe):
        probe.release()
    Path(probe.lock_file).unlink(missing_ok=True)
    return works


def _acquired(wanted: BaseFileLock) -> bool:
    try:
        wanted.acquire(timeout=0.1)
    except OSError:  # A timeout is one too.
        return False
    return True
