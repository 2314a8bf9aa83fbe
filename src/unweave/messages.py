"""What a run tells its user: errors that stop it, and notes that go into its result."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Self

_LONGEST_NAME = 80


class InputError(ValueError):
    """The input cannot be used. The message says what was found, where, and what to do."""


@dataclass
class Notes:
    """Plain sentences gathered during one run. As a context, it adds them to an `InputError` that ends the run."""

    facts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: The tables and AnnData files that were read.
    files: set[Path] = field(default_factory=set)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, InputError):
            for line in [f"Warning: {text}" for text in self.warnings] + [f"Note: {text}" for text in self.facts]:
                if line not in getattr(error, "__notes__", ()):
                    error.add_note(line)

    def say(self, sentence: str) -> None:
        """Record something that was guessed, merged or left out."""
        if sentence not in self.facts:
            self.facts.append(sentence)

    def warn(self, sentence: str) -> None:
        """Record a reason to trust the answer less."""
        if sentence not in self.warnings:
            self.warnings.append(sentence)


def check_choice(option: str, value: object, choices: Iterable[str | None]) -> None:
    if value not in (choices := list(choices)):
        raise InputError(f"{option}= must be one of {listing(filter(None, choices))}, not '{value}'.")


def check_count(option: str, value: object, *, least: int = 1) -> None:
    """Refuse all but None and a whole number from `least` up."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{option}= must be a whole number of {least} or more, not {value}.")


def check_share(option: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{option}= must lie between 0 and 1, not {value}.")


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{shortened(str(name), _LONGEST_NAME)}'" for name in names[:most]) + rest


def shortened(text: str, length: int) -> str:
    """The text without its middle, if it is longer than `length`."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 + 1 :]}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Write '1 gene' or '1,200 genes'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def natural(name: object) -> list[tuple[float, str]]:
    """A key that puts '6h' before '48h', and 's2.csv' before 'S10.csv'."""
    return [(float(number or "inf"), text) for number, text in re.findall(r"(\d+(?:\.\d+)?)|(\D+)", str(name).lower())]
