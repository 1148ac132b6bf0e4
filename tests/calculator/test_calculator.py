import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast.calculator import make_app, serve
from crc_fast.calculator.app import respond
from crc_fast.calculator.charts import ticks
from crc_fast.calculator.prognosis import Calculator
from crc_fast.calculator.results import percent
from crc_fast.cli import main
from tests.persist.examples import DEATH, SAVED, X, trial
from tests.test_predict import PREPARERS, rule, saved

MODELS = sorted({path.stem for path in (SAVED / "v1").glob("*.crc")} - PREPARERS)
PATIENT = {"age": 60, "nodes": 7, "rx": "Obs", "t": "T3"}


def entries(calculator, **values):
    """As the browser sends them."""

    def entry(field):
        if field.name not in values:
            return None if field.span else ""
        return values[field.name] if field.span else str(field.values.index(values[field.name]))

    return [entry(field) for field in calculator.fields]


def marked_up():
    frame = pd.DataFrame({"<b>age</b>": X["age"], "rx": X["rx"].replace("Obs", "<i>none</i>")})
    return cf.RiskGroups(cf.linear.Cox(), labels=["<u>a", "<u>b", "<u>c"], horizon=36, cv=2).fit(
        frame, DEATH
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_saved_model_answers_a_blank_form_and_a_full_one(name):
    calculator = Calculator.of(saved(name))
    horizon = calculator.scorer.horizon
    blank = respond(calculator, entries(calculator), horizon)
    assert ("averaged over" if calculator.scorer.averages else "needs every field") in blank
    full = respond(calculator, entries(calculator, **PATIENT, node4=1), horizon)
    assert 'class="figure' in full
    assert "nan" not in full
    assert ("<svg" in full) == (
        name in {"BARTSurvival", "Cox", "EACCD", "Recalibrated", "RiskGroups", "Scaler"}
    )


def test_a_blank_is_averaged_over_and_is_no_training_gap():
    model = saved("BARTSurvival")
    calculator, known = Calculator.of(model, 36), {"age": 60, "rx": "Obs", "t": "T3"}
    risk = calculator.assess(entries(calculator, **known)).row["risk"]
    assert risk == pytest.approx(model.predict_risk(known, 36, unknown="nodes")[0])
    assert risk != pytest.approx(model.predict_risk(known | {"nodes": np.nan}, 36)[0])


def test_the_curve_and_the_drivers_are_the_models_own():
    model = saved("RiskGroups")
    calculator = Calculator.of(model).at(24)
    found = calculator.assess(entries(calculator, **PATIENT))
    assert_allclose(found.curve["risk"], model.predict_incidence(PATIENT, found.curve.index)[0])
    risk = model.predict_risk(PATIENT, 24)[0]
    for name in PATIENT:
        without = model.predict_risk(PATIENT, 24, unknown=name)[0]
        assert found.drivers[name] == pytest.approx(risk - without)
    assert found.drivers.abs().is_monotonic_decreasing


def test_a_staging_averages_over_the_matching_training_patients():
    model, patient = saved("EACCD"), {"node4": 1, "rx": "Obs", "t": "T3"}
    calculator = Calculator.of(model, 36)
    others = model.predict_risk(trial.query("rx == 'Obs' and t == 'T3'"), 36).mean()
    drivers = calculator.assess(entries(calculator, **patient)).drivers
    assert drivers["node4"] == pytest.approx(model.predict_risk(patient, 36)[0] - others)
    page = respond(calculator, entries(calculator, rx="Obs", t="T3"), 36)
    assert percent(others) in page
    assert "No group yet" in page


def test_a_staging_offers_its_numbered_levels_as_a_choice():
    model = make_pipeline(cf.rules.Bands(), cf.EACCD()).fit(trial[["age", "extent"]], DEATH)
    age, extent = (calculator := Calculator.of(model)).fields
    assert age.span
    assert (extent.span, extent.values) == (None, [1, 2, 3, 4])
    risk = calculator.assess(entries(calculator, extent=3)).row["risk"]
    assert risk == pytest.approx(
        model[-1].predict_risk(model[0].transform(trial.query("extent == 3")), 60).mean()
    )


def test_a_group_from_a_partly_blank_form_is_said_to_be_provisional():
    calculator = Calculator.of(saved("RiskGroups"))
    assert "group may change" in respond(calculator, entries(calculator, age=60), 36)
    assert "group may change" not in respond(calculator, entries(calculator, **PATIENT), 36)


def test_the_page_names_the_event_the_horizon_and_the_origin():
    calculator = Calculator.of(saved("RiskGroups"))
    assert "Risk of the event by 24 months" in respond(calculator, entries(calculator), 24)
    named = replace(calculator, event="death", origin="<surgery>")
    page = respond(named, entries(named), 24)
    assert "Risk of death by 24 months" in page
    assert "Time counts from &lt;surgery&gt;." in page
    assert "the event" not in page


def test_a_rule_asks_only_its_own_questions_even_if_it_has_none():
    assert {f.name for f in Calculator.of(rule()).fields} == {*rule().model_[-1].predictors_}
    stump = cf.RiskTree(min_leaf=200, n_boot=20, random_state=0).fit(X, trial["died"])
    assert percent(trial["died"].mean()) in respond(Calculator.of(stump), [], None)


def test_only_a_value_outside_the_training_range_is_flagged():
    calculator, oldest = Calculator.of(saved("Firth")), X["age"].max()
    assert not calculator.assess(entries(calculator, age=oldest)).flags
    assert "outside the range" in respond(calculator, entries(calculator, age=oldest + 1), None)


def test_a_mistake_gets_a_sentence():
    calculator = Calculator.of(saved("Cox"))
    for horizon in None, -1, 0, 1e4:
        assert "Enter a time" in respond(calculator, entries(calculator), horizon)
    assert "cannot score" in respond(calculator, entries(calculator, age=np.inf), 36)
    with pytest.raises(ValueError, match="past the end of follow-up"):
        Calculator.of(saved("Cox"), 1e4)


def test_numbers_for_reading():
    assert [*map(percent, [0, 0.0123, 0.0996, 0.456, 1])] == ["<0.1%", "1.2%", "10%", "46%", ">99%"]
    assert ticks(78, "months").tolist() == [0, 12, 24, 36, 48, 60, 72]
    assert ticks(2400, "days").tolist() == [0, 500, 1000, 1500, 2000]


def test_names_and_levels_stay_text():
    pytest.importorskip("shiny")
    calculator = Calculator.of(model := marked_up())
    result = respond(calculator, [200, "0"], 36)
    for html in result, make_app(model).ui["html"]:
        assert "&lt;b&gt;age" in html
        assert "&lt;i&gt;none" in html
        assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))


def test_a_busy_port_is_one_line(capsys):
    pytest.importorskip("shiny")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", str(SAVED / "v1" / "Firth.crc"), "--port", str(port)]) == 1
    out, err = capsys.readouterr()
    assert not out
    assert err.count("\n") == 1
    assert f"127.0.0.1, port {port}" in err
    with pytest.raises(ValueError, match="0 to 65535"):
        serve(saved("Firth"), port=70000)


def test_in_a_browser(tmp_path):
    pytest.importorskip("shiny")
    playwright = pytest.importorskip("playwright.sync_api")
    names = "chromium", "chromium-browser", "google-chrome"
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium")
    cf.save(model := marked_up(), file := tmp_path / "model.crc")
    risk = model.predict_risk({"<b>age</b>": 123.5, "rx": "<i>none</i>"})[0]
    command = [sys.executable, "-c", "from crc_fast.cli import main; main()"]
    command += ["serve", str(file), "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        with playwright.sync_playwright() as driver:
            page = driver.chromium.launch(executable_path=browser).new_page()
            page.set_viewport_size({"width": 360, "height": 700})
            requests = []
            page.on("request", lambda request: requests.append(request.url))
            address = server.stdout.readline().split()[4].rstrip(".")
            assert address.startswith("http://127.0.0.1:")
            page.goto(address)
            page.get_by_text("Nothing is filled in").wait_for()
            page.get_by_label("rx").select_option(label="<i>none</i>")
            page.get_by_label("<b>age</b>").fill("123.5")
            page.get_by_text("<b>age</b> 123.5 is outside").wait_for()
            assert page.inner_text(".figure") == percent(risk)
            assert page.get_by_text("For research only").is_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert all(url.startswith(address) for url in requests)
    finally:
        server.terminate()
        log = server.communicate()[0]
    assert not log
