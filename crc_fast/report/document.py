"""What a study returns, and the folder that it writes."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crc_fast._core.files import FilePath
from crc_fast.persist import save
from crc_fast.report import page
from crc_fast.report.cells import to_csv
from crc_fast.report.content import Figure, Section, Table

LISTING = ".crc-fast-files"  # those that the last run wrote, and so the next may remove


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A study's results. It prints as its finding, and a notebook shows the whole page.

    Attributes
    ----------
    finding : the result in a few sentences
    tables, figures : by name; `figures[name].render()` gives a Matplotlib figure
    model : fitted to all the patients, if the study has one
    """

    title: str
    finding: str
    sections: Sequence[Section]
    model: Any = None

    def __post_init__(self) -> None:
        for kind in Table, Figure:
            names = [part.name for part in self._parts(kind)]
            assert len(set(names)) == len(names), names

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {part.name: part.frame for part in self._parts(Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        return {part.name: part for part in self._parts(Figure)}

    def to_html(self) -> str:
        return page.render(self.title, self.finding, self.sections)

    def write(self, folder: FilePath) -> Path:
        """Write `report.html`, `tables/`, `figures/` and `model.crc`. Return the page's path.

        Nothing of an earlier run is touched until all is ready. Other files are left alone.
        """
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
            draft = Path(name)
            files = {"report.html": self.to_html().encode()}
            files |= {
                f"tables/{k}.csv": to_csv(v).encode("utf-8-sig") for k, v in self.tables.items()
            }
            files |= {f"figures/{k}.png": figure.png for k, figure in self.figures.items()}
            for path, content in files.items():
                (draft / path).parent.mkdir(exist_ok=True)
                (draft / path).write_bytes(content)
            if self.model is not None:
                save(self.model, draft / "model.crc")
            publish(draft, folder)
        return folder / "report.html"

    def _parts(self, kind: type) -> list[Any]:
        return [p for section in self.sections for p in section.parts if isinstance(p, kind)]

    def __repr__(self) -> str:
        return f"{self.title}\n\n{self.finding}"

    def _repr_html_(self) -> str:
        """In a frame, so that its style stays its own."""
        return page.tag("iframe", srcdoc=self.to_html(), width="100%", height="800")


def files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def publish(draft: Path, folder: Path) -> None:
    """Move the earlier results aside and the new ones in. If that is stopped, undo it."""
    new, listing = sorted(files_in(draft)), folder / LISTING
    (draft / LISTING).write_text("\n".join(new), "utf-8")
    listed = listing.read_text("utf-8").splitlines() if listing.exists() else []
    candidates = [*folder.glob("tables/*.csv"), *folder.glob("figures/*.png"), folder / "model.crc"]
    stale = [p for p in candidates if p.relative_to(folder).as_posix() in listed]
    targets = [folder / name for name in [*new, LISTING]]
    if blocked := [path for path in targets if path.is_dir()]:
        raise ValueError(f"Cannot write {blocked[0]}: it is a folder.")
    old = [path for path in dict.fromkeys([*stale, *targets]) if path.exists()]
    moves = [(path, draft / f"old-{k}") for k, path in enumerate(old)]
    moves += [(draft / target.relative_to(folder), target) for target in targets]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            target.parent.mkdir(exist_ok=True)
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                os.replace(target, source)
        raise
