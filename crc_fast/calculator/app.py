"""The Shiny application, and its server."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from crc_fast._core.extras import import_extra
from crc_fast.calculator import results
from crc_fast.calculator.fields import Field, written
from crc_fast.calculator.prognosis import Calculator
from crc_fast.calculator.style import CSS

TITLE = "Risk calculator"
MAX_FIELDS = 200


def make_app(
    model: Any,
    *,
    horizon: float | None = None,
    cause: int | None = None,
    event: str | None = None,
    origin: str | None = None,
) -> Any:
    """The calculator as a `shiny.App`, which any ASGI server can run.

    `event` and `origin` are words for the page, such as "death" and "surgery".
    """
    shiny = import_extra("shiny", "calculator")
    calculator = replace(Calculator.of(model, horizon, cause), event=event, origin=origin)
    if (n_fields := len(calculator.fields)) > MAX_FIELDS:
        raise ValueError(f"The model has {n_fields:,} predictors, and a form takes {MAX_FIELDS}.")

    def server(inputs: Any, output: Any, session: Any) -> None:
        @output(id="results")
        @shiny.render.ui
        def _() -> Any:
            entries = [inputs[f"field{k}"]() for k in range(n_fields)]
            time = inputs["horizon"]() if calculator.end else None
            return shiny.ui.HTML(respond(calculator, entries, time))

    app = shiny.App(page(shiny.ui, calculator), server)
    app.sanitize_errors = True
    return app


def serve(
    model: Any,
    *,
    horizon: float | None = None,
    cause: int | None = None,
    event: str | None = None,
    origin: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
) -> None:
    """Print the calculator's address, and run it until interrupted. Port 0 takes any free one."""
    app = make_app(model, horizon=horizon, cause=cause, event=event, origin=origin)
    uvicorn = import_extra("uvicorn", "calculator")
    with listen(host, port) as listener:
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"The calculator is at {address}. Ctrl+C stops it.", flush=True)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        with suppress(KeyboardInterrupt):
            server.run([listener])


def listen(host: str, port: int) -> socket.socket:
    if not host:  # which would mean every address
        raise ValueError("The host is blank. Give an address, such as 127.0.0.1.")
    if not 0 <= port <= 65535:
        raise ValueError(f"The port must be from 0 to 65535; got {port}.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0].lower()
        raise OSError(f"Cannot listen on {host}, port {port}: {reason}. Choose another.") from None


def respond(calculator: Calculator, entries: Sequence[Any], horizon: Any) -> str:
    """No error gets out: Shiny would log it, and its text may quote the patient's values."""
    try:
        calculator = calculator.at(horizon) if calculator.end else calculator
    except (ValueError, TypeError):
        return results.notice(f"Enter a time above 0 and up to {reach(calculator)}.")
    try:
        return results.render(calculator, calculator.assess(entries))
    except Exception:
        return results.notice("The model cannot score these values. Check each field.")


def reach(calculator: Calculator) -> str:
    """The end of follow-up, rounded down so that it can be entered."""
    assert calculator.end is not None
    return f"{calculator.end * 100 // 1 / 100:g}"


def control(ui: Any, key: str, field: Field) -> Any:
    if field.span is None:
        choices = {"": "", **{str(k): written(value) for k, value in enumerate(field.values)}}
        return ui.div(ui.input_select(key, str(field.name), choices))
    return number(ui, key, str(field.name), None, field.hint)


def number(ui: Any, key: str, label: str, value: str | None, hint: str) -> Any:
    return ui.div(ui.input_numeric(key, label, value, step="any"), ui.div(hint, class_="hint"))


def page(ui: Any, calculator: Calculator) -> Any:
    scorer = calculator.scorer
    controls = [control(ui, f"field{k}", field) for k, field in enumerate(calculator.fields)]
    if calculator.end:
        label = f"Risk by ({scorer.training.unit or 'time'})"
        start = str(scorer.horizon).removesuffix(".0")
        controls.append(number(ui, "horizon", label, start, f"up to {reach(calculator)}"))
    advice = "Leave blank what you do not know." if scorer.averages else "Fill in every field."
    form = ui.tags.form(
        ui.h2("Patient"),
        ui.p(advice, class_="note"),
        ui.div(controls, class_="fields"),
        ui.a("Clear", href="", class_="btn btn-outline-secondary btn-sm"),
        class_="box",
        autocomplete="off",  # or the browser would remember the last patient
        onsubmit="return false",
    )
    return ui.page_fluid(
        ui.head_content(ui.tags.style(ui.HTML(CSS)), ui.tags.link(rel="icon", href="data:,")),
        ui.tags.main(
            ui.h1(TITLE),
            ui.p(
                ui.strong("For research only."),
                " It is not a medical device, and must not decide a patient's care. The model "
                f"learnt from {scorer.training.n_patients:,} patients. It stores no entries.",
            ),
            ui.div(form, ui.output_ui("results", aria_live="polite"), class_="panes"),
        ),
        title=TITLE,
        lang="en",
    )
