import csv
import io
import os
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from crc_fast.report import Figure, Report, Section, Table, document
from crc_fast.report.cells import for_reading, number, to_csv

HOSTILE = '<script>alert("x")</script> & $x$'


def report(name="one", draw=lambda ax: ax.plot([0, 1]), text="plain", model=None):
    frame = pd.DataFrame({text: [text]}, pd.Index([text], name=f"{text} "))
    parts = [text, Table(name, text, frame, text), Figure(name, text, draw, text, (2, 1))]
    return Report(text, text, [Section(text, parts)], model)


def contents(folder):
    return {path: (folder / path).read_bytes() for path in document.files_in(folder)}


def test_text_stays_text_and_nothing_is_fetched():
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(value for key, value in attributes if key in ("src", "href"))

        def handle_data(self, data):
            texts.append(data)

    tags, links, texts = set(), [], []
    Reader().feed(report(text=HOSTILE).to_html())
    assert "script" not in tags
    assert sum(HOSTILE in text for text in texts) == 14
    assert [link[:5] for link in links] == ["#s0", "data:"]
    assert "<script" not in report(text=HOSTILE)._repr_html_()


def test_no_cell_is_a_formula_and_numbers_stay_numbers():
    frame = pd.DataFrame(
        {
            "=a": ["=1+1", " @b", None],
            "x": [-1.5, 1 / 3, np.nan],
            "c": pd.Categorical(["+", "ok", "+"]),
        },
        pd.Index(["-1", "b", "\t=c"], name="@i"),
    )
    assert list(csv.reader(io.StringIO(to_csv(frame)))) == [
        ["'@i", "'=a", "x", "c"],
        ["'-1", "'=1+1", "-1.5", "'+"],
        ["b", "' @b", repr(1 / 3), "ok"],
        ["'\t=c", "", "", "'+"],
    ]


def test_a_reader_gets_intervals_in_brackets():
    row = {
        "n": 1200,
        "value": 0.71234,
        "se": 0.1,
        "low": -0.5,
        "high": 12.34,
        "p_value": 1e-9,
        "note": "",
    }
    assert [column[:2] for column in for_reading(pd.DataFrame([row]))] == [
        ("n", ["1,200"]),
        ("value (95% interval)", ["0.712 (−0.500 to 12.3)"]),
        ("p_value", ["<0.001"]),
    ]


def test_a_small_number_keeps_its_first_figure():
    assert [*map(number, [-7.12e-5, 4.87e-4, 3e-9, 0.0])] == [
        "−0.00007",
        "0.0005",
        "3.0e−09",
        "0.000",
    ]


def test_a_new_run_replaces_its_own_files_and_no_others(tmp_path):
    report("old").write(tmp_path)
    (tmp_path / "tables" / "mine.csv").write_text("kept")
    report("new").write(tmp_path)
    expected = {"report.html", "tables/new.csv", "tables/mine.csv", "figures/new.png"}
    assert set(contents(tmp_path)) == expected | {document.LISTING}


@pytest.mark.parametrize("step", [None, *range(8)])
def test_a_failure_at_any_step_leaves_the_earlier_results(tmp_path, monkeypatch, step):
    report("old").write(tmp_path)
    before, replace, moves = contents(tmp_path), os.replace, []

    def interrupted(*paths):
        moves.append(paths)
        if len(moves) - 1 == step:
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(TypeError if step is None else KeyboardInterrupt):
        report("new", text="other", model=object() if step is None else None).write(tmp_path)
    assert contents(tmp_path) == before
