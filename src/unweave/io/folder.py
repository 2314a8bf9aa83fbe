"""Output that appears whole or not at all, and never in place of a file that unweave did not write.

Files are written into a hidden stage. A new folder then appears by one rename. In a folder that exists, each file is
first made a link through one switch, which is turned from the old files to the new in one step; then the links give
way to the files. So a kill at any moment leaves a whole result, and the next write clears up.
"""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from unweave.messages import InputError, listing

Writer = Callable[[Path], object]

_MANIFEST = ".unweave"  # the names that unweave wrote into a folder, one a line
_STAGE = ".unweave-unfinished-"
_LOCK = f"{_STAGE}lock"


def check_folder(folder: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a destination that cannot be written, before any work is spent on it."""
    with _explained(folder):
        nearest = _nearest_existing(folder)
        if not nearest.is_dir():
            raise InputError(f"'{nearest}' is a file, so the folder '{folder}' cannot be written. Choose another name.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"There is no permission to write in '{nearest}'. Choose another folder.")
        if _content(folder) and not overwrite:
            raise InputError(
                f"'{folder}' is not empty. Choose another, or set overwrite= to replace what unweave wrote there."
            )
        if own := _own_files(folder):
            _spare(inputs, [folder, *(folder / name for name in own)])


def write_folder(folder: Path, writers: Mapping[str, Writer], *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Call each writer with a path for its file, and move all the files into `folder` once the last has succeeded."""
    check_folder(folder, overwrite=overwrite, inputs=inputs)
    with _explained(folder):
        if not folder.exists():
            with _stage(folder) as stage:
                _write_all(stage, writers)
                folder.parent.mkdir(parents=True, exist_ok=True)
                try:
                    stage.rename(folder)
                except OSError:
                    if not folder.is_dir():
                        raise
                else:
                    return
        _write_into(folder, writers, overwrite)  # also where another run has made the folder meanwhile


def write_file(path: Path, write: Writer, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Write one file, whole or not at all."""
    taken = InputError(f"'{path}' exists. Choose another name, or set overwrite= to replace it.")
    with _explained(path):
        if path.is_dir():
            raise InputError(f"'{path}' is a folder. Name the file to write.")
        if path.exists():
            _spare(inputs, [path])
            if not overwrite:
                raise taken
        with _stage(path.parent) as stage:
            write(stage / path.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                if not overwrite:  # another run has made it meanwhile
                    raise taken
                shutil.copymode(path, stage / path.name)
            (stage / path.name).replace(path)


def _write_into(folder: Path, writers: Mapping[str, Writer], overwrite: bool) -> None:
    with _locked(folder):
        _clear_up(folder)
        check_folder(folder, overwrite=overwrite)
        old = _own_files(folder)
        if foreign := [name for name in writers if name not in old and os.path.lexists(folder / name)]:
            raise InputError(
                f"'{folder}' holds {listing(foreign)}, which unweave did not write and will not replace. "
                "Choose another folder."
            )
        stage = folder / f"{_STAGE}result"
        try:
            (stage / "new").mkdir(parents=True)
            new = _write_all(stage / "new", writers)
            for name in old & new:
                shutil.copymode(folder / name, stage / "new" / name)
            try:
                _switch(folder, stage, old, new)
            except OSError:  # a file system without links
                _settle(folder)
                _replace_in_turn(folder, stage, old, new)
        finally:
            _clear_up(folder)


def _write_all(place: Path, writers: Mapping[str, Writer]) -> set[str]:
    for name, write in writers.items():
        write(place / name)
    _write_manifest(place, writers)
    return {_MANIFEST, *writers}


def _write_manifest(place: Path, names: Iterable[str]) -> None:
    (place / _MANIFEST).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def _switch(folder: Path, stage: Path, old: set[str], new: set[str]) -> None:
    def link(path: Path, target: Path) -> None:
        (stage / "link").symlink_to(target)
        (stage / "link").replace(path)

    (stage / "old").mkdir()
    for name in old:
        (stage / "old" / name).hardlink_to(folder / name)
    link(stage / "current", Path("old"))
    for name in sorted(old | new):
        link(folder / name, Path(stage.name, "current", name))
    link(stage / "current", Path("new"))


def _replace_in_turn(folder: Path, stage: Path, old: set[str], new: set[str]) -> None:
    """The manifest first lists both results' files, so that a retry may replace whatever a kill leaves."""
    _write_manifest(stage, old | new)
    (stage / _MANIFEST).replace(folder / _MANIFEST)
    for name in old - new:
        (folder / name).unlink()
    for name in sorted(new, key=_MANIFEST.__eq__):
        (stage / "new" / name).replace(folder / name)


def _settle(folder: Path) -> None:
    """Replace each link through the switch by the file that it shows."""
    for path in list(folder.iterdir()):
        if path.is_symlink() and str(path.readlink()).startswith(_STAGE):
            if path.exists():
                (folder / path.readlink()).replace(path)
            else:
                path.unlink()


def _clear_up(folder: Path) -> None:
    _settle(folder)
    shutil.rmtree(folder / f"{_STAGE}result", ignore_errors=True)


def _spare(inputs: Iterable[Path], replaced: list[Path]) -> None:
    for given in inputs:
        if given.exists() and any(given.samefile(path) for path in replaced):
            raise InputError(f"Writing to '{replaced[0]}' would replace the input '{given}'. Choose another name.")


def _content(folder: Path) -> set[str]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return {path.name for path in paths if not path.name.startswith(_STAGE) and path.exists()}


def _own_files(folder: Path) -> set[str]:
    if not (folder / _MANIFEST).is_file():
        return set()
    listed = {_MANIFEST, *(folder / _MANIFEST).read_text(encoding="utf-8", errors="replace").splitlines()}
    return {name for name in listed & _content(folder) if (folder / name).is_file()}


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file; there the library does it
                (folder / _LOCK).unlink()


@contextmanager
def _stage(near: Path) -> Iterator[Path]:
    """A folder on the same file system, with the usual permissions: `tempfile`'s would pass on their private ones."""
    stage = _nearest_existing(near) / f"{_STAGE}{secrets.token_hex(4)}"
    try:
        stage.mkdir()
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"'{path}' could not be written, and is as it was: {error.strerror or error}.") from error
