"""One self-contained HTML page. All text goes through `tag`, which escapes it."""

import base64
import html
import itertools
from collections.abc import Iterator, Sequence

from crc_fast.report.cells import for_reading
from crc_fast.report.content import Figure, Section, Table

MAX_ROWS = 150
HEADINGS = {"p_value": "p", "q_value": "q", "n_folds": "folds", "hazard_ratio": "hazard ratio"}
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
p, small { max-width: 52rem }
h1 { line-height: 1.2 }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc; break-after: avoid }
.finding { font-size: 1.1rem; background: #eef5fa; border-left: 4px solid #0072b2; padding: 1rem }
nav a { color: #0072b2; margin-right: 1rem; display: inline-block }
figure { margin: 1.5rem 0; overflow-x: auto; break-inside: avoid }
figcaption { font-weight: 600; margin-bottom: .4rem }
img { max-width: 100% }
small { display: block; color: #555; margin-top: .3rem }
table { border-collapse: collapse; font-size: .88rem; font-variant-numeric: tabular-nums;
  border-block: 1.5px solid }
th { border-bottom: 1px solid }
th, td { padding: .15rem .6rem; text-align: left; vertical-align: top; white-space: pre-wrap }
tbody tr:nth-child(even) { background: #f6f6f6 }
.number { text-align: right; white-space: nowrap }
@media print { nav { display: none } body { font-size: 10pt; margin: 0 } }
"""


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *children: str, **attributes: str) -> Markup:
    given = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items() if v)
    inside = "".join(c if isinstance(c, Markup) else html.escape(c) for c in children)
    return Markup(f"<{name}{given}>" + ("" if name == "img" else f"{inside}</{name}>"))


def heading(name: str) -> str:
    """Ours are spelt out; a user's are left as they are."""
    key, space, rest = name.partition(" ")
    return HEADINGS.get(key, key) + space + rest


def table(part: Table) -> Iterator[str]:
    frame = part.frame if part.shown is None else part.shown
    columns = for_reading(frame.head(MAX_ROWS))
    kinds = ["number" if numeric else "" for *_, numeric in columns]
    head = (tag("th", heading(c[0]), class_=kind) for c, kind in zip(columns, kinds, strict=True))
    rows = (
        tag("tr", *(tag("td", cell, class_=kind) for cell, kind in zip(row, kinds, strict=True)))
        for row in zip(*(cells for _, cells, _ in columns), strict=True)
    )
    yield tag("table", tag("thead", tag("tr", *head)), tag("tbody", *rows)) if columns else "None."
    if len(frame) > MAX_ROWS:
        yield tag("small", f"The first {MAX_ROWS} of {len(frame):,} rows. {part.name}.csv has all.")


def image(part: Figure) -> Iterator[str]:
    source = f"data:image/png;base64,{base64.b64encode(part.png).decode()}"
    yield tag("img", src=source, alt=part.title, width=f"{100 * part.size[0]:.0f}")


def render(title: str, finding: str, sections: Sequence[Section]) -> str:
    numbers = {Table: itertools.count(1), Figure: itertools.count(1)}

    def block(part: str | Table | Figure) -> Markup:
        if isinstance(part, str):
            return tag("p", part)
        label = ""
        if isinstance(part, Figure) or part.numbered:
            label = f"{type(part).__name__} {next(numbers[type(part)])}. "
        body = table(part) if isinstance(part, Table) else image(part)
        notes = [tag("small", part.note)] if part.note else []
        return tag("figure", tag("figcaption", label + part.title), *body, *notes, id=part.name)

    links = (tag("a", section.title, href=f"#s{k}") for k, section in enumerate(sections))
    blocks = (
        tag("section", tag("h2", section.title), *map(block, section.parts), id=f"s{k}")
        for k, section in enumerate(sections)
    )
    body = tag(
        "body", tag("h1", title), tag("p", finding, class_="finding"), tag("nav", *links), *blocks
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f"{tag('title', title)}<style>{STYLE}</style></head>{body}</html>\n"
    )
