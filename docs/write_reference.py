"""Writes reference.md from the package's signatures and docstrings. A test holds them together."""

import inspect
import types
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import crc_fast as cf

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

Every public name, after `import crc_fast as cf`. `help(name)` has the whole docstring. This page is
written by `python docs/write_reference.py`.
"""


def summary(thing: Any) -> str:
    paragraph = (inspect.getdoc(thing) or "").split("\n\n")[0]
    return " ".join(paragraph.split()).replace("|", r"\|")


def parameters(function: Any) -> Iterator[str]:
    starred = False
    for name, parameter in inspect.signature(function).parameters.items():
        keyword = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        options = (
            typing.get_args(parameter.annotation) if parameter.kind == parameter.VAR_KEYWORD else ()
        )
        if keyword and not starred and (options or parameter.kind == parameter.KEYWORD_ONLY):
            yield "*"
        starred |= keyword or parameter.kind == parameter.VAR_POSITIONAL
        if options and typing.is_typeddict(options[0]):
            yield from (f"{option}=…" for option in options[0].__annotations__)
        elif name != "self":
            yield str(parameter.replace(annotation=parameter.empty))


def row(name: str, function: Any, text: str) -> str:
    return f"| **`{name}`**`({', '.join(parameters(function))})` | {text} |".replace("**``", "** `")


def entries(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield row(name, thing, summary(thing))
        return
    methods = [
        f"`{method}`"
        for method in dir(thing)
        if not method.startswith("_")
        and inspect.isfunction(found := inspect.getattr_static(thing, method))
        and found.__module__.startswith("crc_fast")
    ]
    text = summary(thing) + (f" Methods: {', '.join(methods)}." if methods else "")
    yield row(name, thing, text) if hasattr(thing, "fit") else f"| **`{name}`** | {text} |"


def section(title: str, module: types.ModuleType, known: set[int]) -> Iterator[str]:
    yield f"\n## `{title}`\n\n| Name | |\n|---|---|"
    for name in sorted(module.__all__, key=str.lower):
        thing = getattr(module, name)
        if callable(thing) and id(thing) not in known:
            known.add(id(thing))
            yield from entries(name, thing)


def reference() -> str:
    known: set[int] = set()
    lines = [INTRODUCTION.rstrip(), *section("cf", cf, known)]
    for name in cf.__all__:
        if isinstance(module := getattr(cf, name), types.ModuleType):
            lines += section(f"cf.{name}", module, known)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
