"""The package as a whole: its layers, its façade, its command and its docs."""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import crc_fast as cf
from crc_fast import demo
from crc_fast.cli import main

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"cli"},
    {"commands"},
    {"demo", "warming"},
    {"studies"},
    {"report", "calculator"},
    {"plot"},
    {"persist"},
    {"validation"},
    {"explain"},
    {"bart", "eaccd", "linear", "rules", "biomarkers"},
    {"datasets"},
    {"clinical"},
    {"metrics"},
    {"_core"},
    {"_kernels"},
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_down_and_only_kernels_import_numba():
    level = {name: k for k, names in enumerate(LAYERS) for name in names}
    for path in set((ROOT / "crc_fast").rglob("*.py")) - {ROOT / "crc_fast" / "__init__.py"}:
        home = path.relative_to(ROOT / "crc_fast").parts[0].removesuffix(".py")
        for package, *rest in imports(path):
            assert home == "_kernels" or package not in ("numba", "llvmlite"), path
            if package == "crc_fast" and rest and rest[0] != home:
                assert level[rest[0]] > level[home], path


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, crc_fast.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "crc_fast" in loaded
    assert not {"numpy", "numba", "pandas"} & set(loaded)


def test_every_public_name_resolves():
    assert all(getattr(cf, name).__doc__ for name in cf.__all__)
    assert not hasattr(cf, "nonsense")


def test_the_demo(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(demo.run_demo.__kwdefaults__, "effort", "quick")
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert "cross-validated AUC" in (tmp_path / "report.html").read_text("utf-8")
    assert cf.load(tmp_path / "model.crc").labels_ == ("low", "intermediate", "high")
    printed = capsys.readouterr().out
    assert float(re.search(r"held-out patients: (0\.\d+)", printed)[1]) > 0.62
    assert re.search(r"splits:\n  nodes", printed)
    assert "95% interval" in printed


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_the_examples_run_and_the_links_lead_somewhere(page, monkeypatch, tmp_path):
    text = page.read_text("utf-8")
    assert all((page.parent / link).exists() for link in re.findall(r"\]\(([\w./]+)[#)]", text))
    monkeypatch.chdir(tmp_path)
    try:
        exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", text)), {})
    except ImportError as error:
        if "pip install" not in str(error):
            raise
        pytest.skip(str(error))


def test_the_colon_trial(trial):
    assert (len(trial), trial["os_event"].sum(), trial["nodes"].isna().sum()) == (929, 452, 18)
    assert trial.loc[0, ["t", "n", "m", "dfs_event"]].tolist() == ["T3", "N2a", "M0", 1]


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["reference"]()
