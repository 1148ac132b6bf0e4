"""The `crc-fast` command: its arguments and its errors. The engine is imported only to run."""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import crc_fast

STUDIES = ("bart-risk", "staging", "risk-rule", "survival-classes", "biomarker-model")
UNITS = ("days", "weeks", "months", "years")
# Messages name Python's options. These are the ones that have a flag.
FLAGS = {
    "dayfirst=True": "--dayfirst",
    "dayfirst=False": "--no-dayfirst",
    "dayfirst=": "--dayfirst",
    "pad=True": "--pad",
    "unit=": "--time-unit ",
    "n_groups=": "--n-groups ",
    "min_size=": "--min-size ",
    **{
        f"{name}=": f"--{name} "
        for name in [
            *("time", "event", "horizon", "cause", "counts", "targets", "unknown"),
            *("cuts", "thresholds", "genes", "samples"),
            *("sheet", "sep", "decimal", "encoding", "missing", "text", "header"),
        ]
    },
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"crc-fast: {message}. See {self.prog} --help.\n")


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str) -> list[float]:
    return [float(name) for name in names(text)]


def add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a file that could be read in two ways").add_argument
    add("--sheet", help="of a workbook, by name")
    add("--header", type=int, metavar="ROW", help="the row of column names, from 1")
    add("--sep", help="between the columns")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="03/04/2020 is in April")
    add("--encoding", help="such as cp1250")
    add("--missing", action="append", metavar="WORD", help="means a missing value; repeatable")
    add("--text", type=names, metavar="A,B", help="columns to keep as text")
    add("--pad", action="store_true", help="rows may leave off their empty last cells")


def add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", choices=STUDIES, metavar="STUDY", help=", ".join(STUDIES))
    add("file", metavar="FILE", help="a table with a row a patient, or a known source's download")
    add("--predictors", type=names, required=True, metavar="A,B,C")
    add("--horizon", type=float, required=True, metavar="H", help="when to judge the outcome")
    add("--out", required=True, metavar="DIR", help="for the report, tables, figures and model")
    add("--time", metavar="COL", help="the follow-up time; a known source needs none")
    add("--event", metavar="COL", help="0 or 'alive' for censored, else the cause")
    add("--time-unit", dest="unit", choices=UNITS, help="of the times and the horizon")
    add(
        "--cause",
        type=int,
        metavar="K",
        help="of competing ones; in a known source 1 is the cancer",
    )
    add("--where", metavar="TEST", help="who is eligible, such as \"age >= 50 and m == 'M0'\"")
    add("--landmark", type=float, metavar="T", help="start from those event-free at this time")
    add("--effort", choices=("quick", "standard", "paper"), help="how many resamples to run")
    add("--seed", dest="random_state", type=int, metavar="N", help="0 unless given")
    add(
        "--jobs",
        dest="n_jobs",
        type=int,
        metavar="N",
        help="how many at once; by default the usable cores",
    )
    add = parser.add_argument_group("an external cohort").add_argument
    add(
        "--external",
        metavar="FILE",
        help="of other patients; the rest default to the options above",
    )
    add("--external-time", metavar="COL")
    add("--external-event", metavar="COL")
    add("--external-time-unit", dest="external_unit", choices=UNITS)
    add("--external-where", metavar="TEST", help="'' for everyone")
    add = parser.add_argument_group("for one study").add_argument
    add("--stage", metavar="COL", help="bart-risk, staging: the stage to compare with")
    add("--n-groups", type=int, metavar="N", help="staging: how many; by default at the knee")
    add("--min-size", type=int, metavar="N", help="staging: the fewest patients in a combination")
    add("--thresholds", type=numbers, metavar="P,P,P", help="risk-rule: the risks between classes")
    add("--cuts", type=numbers, metavar="T,T", help="survival-classes: the times between classes")
    add("--counts", metavar="FILE", help="biomarker-model: counts, genes by samples")
    add("--mirna-counts", metavar="FILE", help="biomarker-model: counts of miRNAs")
    add("--targets", nargs="+", metavar="FILE", help="biomarker-model: of lncRNAs, then of mRNAs")
    add("--genes", metavar="FILE", help="biomarker-model: the genes' symbols and identifiers")
    add("--samples", metavar="FILE", help="biomarker-model: each one's patient and tissue")
    add_reading(parser)


def make_parser() -> Parser:
    parser = Parser(prog="crc-fast", description="Colorectal cancer prognosis.")
    parser.add_argument("--version", action="version", version=crc_fast.__version__)
    parser.add_argument("--traceback", action="store_true", help="show where an error arose")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text.capitalize() + ".")

    demo = command("demo", "model five-year mortality in the colon trial, and write a report")
    demo.add_argument(
        "--out", default="crc-fast-demo", metavar="DIR", help="%(default)s unless given"
    )
    add_run(command("run", "run a study on a file, and write its report"))
    predict = command("predict", "print each patient's risk, interval and group as CSV")
    serve = command("serve", "start a model's risk calculator")
    for each in predict, serve:
        each.add_argument("model", metavar="MODEL", help="a saved model, such as model.crc")
        each.add_argument("--horizon", type=float, metavar="H", help="by default the model's own")
        each.add_argument("--cause", type=int, metavar="K", help="by default the model's own, or 1")
    predict.add_argument("file", metavar="FILE")
    predict.add_argument("--unknown", type=names, metavar="A,B", help="predictors to average over")
    add_reading(predict)
    serve.add_argument("--event", metavar="WORDS", help="what the page calls it, such as death")
    serve.add_argument("--origin", metavar="WORDS", help="when time starts, such as surgery")
    serve.add_argument("--host", default="127.0.0.1", help="%(default)s unless given")
    serve.add_argument("--port", type=int, default=8000, help="%(default)s unless given")
    command("compile", "compile all kernels now, as for a container image")
    return parser


def one_line(message: Any) -> str:
    text = re.sub(r"^X has", "The file has", " ".join(str(message).split()))
    flagged = re.sub(rf"\b({'|'.join(FLAGS)})", lambda match: FLAGS[match[1]], text)
    flagged = re.sub(r"--unknown \[('[^']*')\]", r"--unknown \1", flagged)
    return re.sub(r"(--[\w-]+) ([ .,])", r"\1\2", flagged)


def main(arguments: Sequence[str] | None = None) -> int:
    given = {k: v for k, v in vars(make_parser().parse_args(arguments)).items() if v is not None}
    name, traceback, said = given.pop("command"), given.pop("traceback"), set()

    def warn(message: Any, *_: Any, **__: Any) -> None:
        if (line := one_line(message)) not in said:
            said.add(line)
            print(f"crc-fast: warning: {line}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = warn
            from crc_fast import commands

            commands.COMMANDS[name](**given)
    except KeyboardInterrupt:
        print("crc-fast: interrupted. Earlier results are whole.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as from `| head`
        sys.stdout = None
    except Exception as error:
        if traceback:
            raise
        expected = isinstance(error, ValueError | TypeError | OSError | ImportError)
        kind = "" if expected else f"{type(error).__name__} (--traceback shows where): "
        print(f"crc-fast: {kind}{one_line(error)}", file=sys.stderr)
        return 1
    return 0
