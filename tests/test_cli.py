import pytest

import crc_fast as cf
from crc_fast.cli import main
from crc_fast.validation import fitting


@pytest.fixture
def run(trial, tmp_path):
    columns = trial[["id", "rx", "extent", "node4", "os_days"]]
    columns.assign(status=trial["died"].map({0: "Alive", 1: "Dead"})).to_csv(
        tmp_path / "cohort.csv", sep=";", index=False
    )
    given = {
        "--time": "os_days",
        "--event": "status",
        "--horizon": "1826",
        "--predictors": "extent,node4",
        "--effort": "quick",
        "--out": tmp_path / "out",
    }

    def call(changes=None, study="risk-rule", file="cohort.csv"):
        options = [
            str(word) for pair in (given | (changes or {})).items() if pair[1] for word in pair
        ]
        return main(["run", study, str(tmp_path / file), *options])

    return call


def test_an_interrupted_run_resumes_and_spares_earlier_results(run, tmp_path, monkeypatch, capsys):
    out, fits, fresh_copy = tmp_path / "out", [], fitting.fresh_copy

    def counted(*given, **options):
        fits.append(1)
        if len(fits) == stop:
            raise KeyboardInterrupt
        return fresh_copy(*given, **options)

    def results():
        return {path: path.read_bytes() for path in [out / "report.html", *out.glob("tables/*")]}

    monkeypatch.setattr(fitting, "fresh_copy", counted)
    stop = None
    assert run({"--jobs": 1}) == 0
    first, n_fits = results(), len(fits)
    assert "report.html" in capsys.readouterr().out
    assert (
        cf.validation.predict_table(cf.load(out / "model.crc"), {"extent": 3, "node4": 1})["risk"][
            0
        ]
        > 0.6
    )

    fits.clear()
    stop = 4
    assert run({"--jobs": 1}) == 130
    assert results() == first

    fits.clear()
    stop = None
    assert run({"--jobs": 1}) == 0
    assert len(fits) == n_fits - 3
    assert results() == first
    assert not (out / ".checkpoint").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([{"--predictors": "extent,nodes4"}], "Did you mean 'node4'?"),
        ([{"--event": "Status"}], "Did you mean 'status'?"),
        ([{"--time": None}], "with --time and --event."),
        ([{"--predictors": "id"}], "identifies the patients"),
        ([{"--horizon": 60_000}], "past the end of follow-up"),
        ([{"--counts": "x"}], "risk-rule takes no --counts"),
        ([{"--n-groups": 3}], "risk-rule takes no --n-groups"),
        ([{"--thresholds": "3,10,20"}], "thresholds"),
        ([{"--min-size": 5000}, "staging"], "--min-size 5000"),
        ([{}, "biomarker-model"], "needs --counts"),
        ([{}, "staging", "absent.csv"], "absent.csv"),
        ([{"--out": __file__}], "is a file"),
    ],
)
def test_a_mistake_gets_one_line(run, tmp_path, capsys, arguments, message):
    assert run(*arguments) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("classes", "said"),
    [
        (("survived", "died"), "crc-fast: the risk is the chance of 'survived'.\n"),
        ((0, 1), ""),
    ],
)
def test_predict_says_which_named_class_the_risk_is_of(trial, tmp_path, capsys, classes, said):
    X, y = trial[["age", "node4"]], trial["died"].map(dict(enumerate(classes)))
    cf.save(cf.linear.Logistic().fit(X, y), tmp_path / "model.crc")
    X[:2].to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path / "model.crc"), str(tmp_path / "new.csv")]) == 0
    printed = capsys.readouterr()
    assert (printed.err, printed.out.count("\n")) == (said, 3)


def test_short_rows_need_pad(trial, tmp_path, capsys):
    model = cf.linear.Logistic().fit(trial[["age", "nodes"]], trial["died"])
    cf.save(model, tmp_path / "model.crc")
    (tmp_path / "new.csv").write_text("age,nodes\n60,3\n70\n50,1\n")
    command = ["predict", str(tmp_path / "model.crc"), str(tmp_path / "new.csv")]
    assert main(command) != 0
    assert "pass --pad if" in capsys.readouterr().err
    assert main([*command, "--pad"]) == 0
    assert capsys.readouterr().out.count("\n") == 4


def test_a_wrong_argument_gets_one_line(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run({"--horizon": "five"})
    assert capsys.readouterr().err.count("\n") == 1
