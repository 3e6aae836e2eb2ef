"""Finding exercises, and handing them out. An exercise is a folder with an exercise.py."""

import os
import re
import runpy
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random
from types import ModuleType

from convopt.course.exercise import Case, Exercise, Part
from convopt.errors import Error
from convopt.pipeline.plugins import describe, last_line_in

PUBLIC_SEED = 0

_HERE = Path(__file__).parent
_FILES = ("exercise.py", "handout.md", "starter.py")
_PICTURES = (".svg", ".png", ".jpg")


def _run_file(path: Path) -> ModuleType:
    module = ModuleType(path.stem)
    vars(module).update(runpy.run_path(str(path)))
    return module


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def name(self) -> str:
        """The folder's, without the number that orders it."""
        return re.sub(r"^\d+-", "", self.folder.name)

    @property
    def pass_name(self) -> str:
        return f"my-{self.name}"

    @property
    def solution(self) -> Path:
        """An exercise need not have this file."""
        return self.folder / "solution.py"

    def submission_in(self, directory: Path) -> Path:
        return directory / f"{self.name}.py"

    @cached_property
    def exercise(self) -> Exercise:
        path = self.folder / "exercise.py"
        if not isinstance(found := getattr(self._module, "EXERCISE", None), Exercise):
            raise Error(f"{path} must set EXERCISE to a convopt.course.exercise.Exercise")
        return found

    @cached_property
    def _module(self) -> ModuleType:
        with self.as_its_fault():
            return _run_file(self.folder / "exercise.py")

    def parts(self, seed: int) -> Sequence[Part]:
        exercise = self.exercise
        with self.as_its_fault():
            parts = list(exercise.parts(Random(seed)))
            if not parts or len({part.name for part in parts}) < len(parts):
                raise Error("it needs one part or more, each with a name of its own")
            return parts

    def hidden_cases(self, seed: int, public: Sequence[Part]) -> dict[str, list[Case]]:
        """By the names of the parts: those that a private seed draws, and those of hidden.py."""
        drawn = {p.name: p.cases for p in self.parts(seed)} if seed != PUBLIC_SEED else {}
        listed: Mapping[str, Sequence[Case]] = {}
        with self.as_its_fault():
            if (path := self.folder / "hidden.py").is_file():
                sys.modules["exercise"] = self._module  # For its `from exercise import ...`.
                try:
                    listed = _run_file(path).cases(Random(f"hidden {seed}"))
                finally:
                    del sys.modules["exercise"]
            if unknown := {*drawn, *listed} - {part.name for part in public}:
                raise Error(f"it has hidden cases for '{min(unknown)}', which is no public part")
            hidden: dict[str, list[Case]] = {}
            for part in public:
                known = {(case.ir, case.options) for case in part.cases}
                new = [c for c in drawn.get(part.name, ()) if (c.ir, c.options) not in known]
                hidden[part.name] = [*new, *listed.get(part.name, ())]
            return hidden

    @contextmanager
    def as_its_fault(self) -> Iterator[None]:
        """Around the teacher's code. An exception there says nothing about a submission."""
        try:
            yield
        except Exception as error:
            files = [str(self.folder / name) for name in ("hidden.py", "exercise.py")]
            place = last_line_in(files, error)
            reason = error.message if isinstance(error, Error) else describe(error)
            raise Error(f"the exercise '{self.name}' has a fault: {reason}", place) from None

    @property
    def further_files(self) -> list[Path]:
        """Pictures, and what the exercise lists. Any other file may be the teacher's notes."""
        listed = [self.folder / name for name in self.exercise.files]
        if missing := [path.name for path in listed if not path.is_file()]:
            raise Error(f"the exercise {self.folder} lacks {', '.join(missing)}")
        return sorted({*listed, *(p for p in self.folder.iterdir() if p.suffix in _PICTURES)})

    @property
    def public_files(self) -> list[Path]:
        """All that a student needs in order to start the exercise, and to grade it."""
        named = [self.folder / name for name in (*_FILES, "test.mlir")]
        return [*filter(Path.is_file, named), *self.further_files]

    def start(self, directory: Path, with_solution: bool = False) -> list[Path]:
        """Copy the student's files, and return those that are new. Nothing is overwritten."""
        if (submission := self.submission_in(directory)).exists():
            raise Error(f"{submission} exists already; move it away, or start in another folder")
        if with_solution and not self.solution.is_file():
            raise Error(f"the exercise '{self.name}' comes without a solution")
        sources = {
            submission: self.solution if with_solution else self.folder / "starter.py",
            directory / f"{self.name}.md": self.folder / "handout.md",
            directory / f"{self.name}.mlir": self.folder / "test.mlir",
            **{directory / path.name: path for path in self.further_files},
            **{directory / path.name: path for path in sorted((_HERE / "common").iterdir())},
        }
        created = [new for new, source in sources.items() if source.is_file() and not new.exists()]
        try:
            directory.mkdir(parents=True, exist_ok=True)
            for target in created:
                with target.open("xb") as stream:
                    stream.write(sources[target].read_bytes())
        except OSError as error:
            raise Error(f"cannot write {error.filename}: {error.strerror}") from None
        return created


class Catalog:
    """convopt's exercises, then those in a teacher's folders. A later one of a name wins."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self.entries: dict[str, Entry] = {}
        for folder in (_HERE / "exercises", *folders):
            if not (found := sorted(folder.glob("*/exercise.py"))):
                raise Error(f"{folder} holds no exercises; each is a folder with an exercise.py")
            for entry in (Entry(path.parent) for path in found):
                if missing := [name for name in _FILES if not (entry.folder / name).is_file()]:
                    raise Error(f"the exercise {entry.folder} lacks {', '.join(missing)}")
                self.entries[entry.name] = entry

    def find(self, name: str) -> Entry:
        if name not in self.entries:
            raise Error(f"there is no exercise '{name}'; there are {', '.join(self.entries)}")
        return self.entries[name]

    def submitted_in(self, folders: Sequence[Path]) -> list[Entry]:
        """The exercises whose file is in any of the folders."""
        entries = self.entries.values()
        found = [e for e in entries if any(os.path.isfile(e.submission_in(f)) for f in folders)]
        if not found and not os.path.isdir(folders[0]):
            raise Error(f"{folders[0]} is no folder; name the folder that holds your work")
        if not found:
            names = ", ".join(f"{name}.py" for name in self.entries)
            others = ", like the other folders," if folders[1:] else ""
            raise Error(
                f"{folders[0]}{others} holds none of {names}",
                notes=[f"convopt course start NAME {folders[0]} creates one"],
            )
        return found
