"""Finding exercises, and handing them out. An exercise is a folder with an exercise.py."""

import re
import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from convopt.course.exercise import Exercise
from convopt.errors import Error

_HERE = Path(__file__).parent
_FILES = ("exercise.py", "handout.md", "starter.py")
_PICTURES = (".svg", ".png", ".jpg")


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

    def submission_in(self, directory: Path) -> Path:
        return directory / f"{self.name}.py"

    @cached_property
    def exercise(self) -> Exercise:
        path = self.folder / "exercise.py"
        if not isinstance(found := runpy.run_path(str(path)).get("EXERCISE"), Exercise):
            raise Error(f"{path} must set EXERCISE to a convopt.course.exercise.Exercise")
        return found

    @property
    def further_files(self) -> list[Path]:
        """Pictures, and what the exercise lists. Any other file may be the teacher's notes."""
        listed = [self.folder / name for name in self.exercise.files]
        if missing := [path.name for path in listed if not path.is_file()]:
            raise Error(f"the exercise {self.folder} lacks {', '.join(missing)}")
        return sorted({*listed, *(p for p in self.folder.iterdir() if p.suffix in _PICTURES)})

    def start(self, directory: Path, with_solution: bool = False) -> list[Path]:
        """Copy the student's files, and return those that are new. Nothing is overwritten."""
        if (submission := self.submission_in(directory)).exists():
            raise Error(f"{submission} exists already; move it away, or start in another folder")
        if with_solution and not (self.folder / "solution.py").is_file():
            raise Error(f"the exercise '{self.name}' comes without a solution")
        sources = {
            submission: self.folder / ("solution.py" if with_solution else "starter.py"),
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

    def submitted_in(self, directory: Path) -> list[Entry]:
        found = [e for e in self.entries.values() if e.submission_in(directory).is_file()]
        if not found:
            names = ", ".join(f"{name}.py" for name in self.entries)
            raise Error(
                f"{directory} holds none of {names}",
                notes=[f"convopt course start NAME {directory} creates one"],
            )
        return found
