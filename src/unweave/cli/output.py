"""The options and the steps that all commands with a result folder share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import unweave
from unweave.cli.terminal import progress_bars, say
from unweave.io.folder import check_folder, write_file
from unweave.messages import InputError

Inputs = Annotated[list[Path], Parameter(show_default=False)]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
Overwrite = Annotated[Switch, Parameter(help="Replace what unweave wrote there before.")]
Destination = Annotated[Path, Parameter(alias="-o")]
OptionalFolder = Annotated[Path | None, Parameter(alias="-o", help="A folder for the tables.")]


@Parameter(name="*", group="Output")
@dataclass(kw_only=True)
class Output:
    output: Destination
    "The folder to write. It appears whole or not at all."
    overwrite: Overwrite = False

    def deliver(self, job: Callable[[], Any], inputs: Iterable[object] = ()) -> Any:
        """Make sure that the folder can be written, run `job`, save its result there, and print the answer."""
        check_folder(self.output, overwrite=self.overwrite, inputs=files_named(inputs))
        with progress_bars():
            result = job()
            written = unweave.save(result, self.output, overwrite=self.overwrite)
        say(f"{result!r}\nWrote '{self.output}': {', '.join(written)}.")
        return result


def files_named(options: Iterable[object]) -> Iterator[Path]:
    """Every file or folder that the values of a command's options name, by a path or by a pattern."""
    from unweave.io.files import as_inputs

    for option in options:
        if isinstance(option, list | tuple):
            yield from files_named(option)
        elif isinstance(option, Path | str):
            with suppress(InputError):  # a word, or a missing file that the job will report
                yield from as_inputs(option)


def deliver_or_print(job: Callable[[], Any], inputs: Iterable[object], output: Path | None, overwrite: bool) -> None:
    """For a command whose answer fits on the screen, and whose tables are written only on request."""
    if output is None:
        with progress_bars():
            result = job()
        say(repr(result))
    else:
        Output(output=output, overwrite=overwrite).deliver(job, inputs)


def deliver_table(table: Any, inputs: Iterable[object], output: Path, overwrite: bool) -> None:
    """For a command whose answer is one DataFrame."""
    from unweave.io.tsv import write_tsv

    write_file(output, partial(write_tsv, table), overwrite=overwrite, inputs=files_named(inputs))
    say("\n".join([*(f"Note: {note}" for note in table.attrs.get("notes", ())), f"Wrote '{output}'."]))
