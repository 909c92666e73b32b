import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from redfirst import cli
from redfirst.cli import report as command
from redfirst.core.model.details import Details
from redfirst.report import content

SHOP = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "shop.py": """\
def rounded(cents):
    return int(cents + 0.5)

def tax(cents):
    if cents == 0:
        return 0
    return rounded(cents * 0.05)

def total(cents):
    return cents + tax(cents)

def label(name):
    return name.title()

def unused():
    return None
""",
    "tests/test_shop.py": """\
import pytest
import shop

def test_total():
    assert shop.total(10) == 11

class TestTax:
    @pytest.mark.parametrize("cents", [10, 30], ids=["a.b|c", "x::y"])
    def test_half(self, cents):
        assert shop.tax(cents) == (cents + 10) // 20

    def test_free(self):
        assert shop.tax(0) == 0

def test_label():
    assert shop.label("tea") == "Tea"

def test_rounded():
    assert shop.rounded(0.5) == 1

def test_nothing():
    assert len("tea") == 3
""",
}


class Project:
    """An empty working folder, and the command line."""

    def __init__(self, capsys):
        self.capsys = capsys
        self.store = Path(".redfirst/store.db")

    def write(self, name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def __call__(self, *words):
        status = cli.main(words)
        out, self.notices = self.capsys.readouterr()
        assert status == 0, self.notices
        return out

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def refused(self, *words):
        before = self.store.read_bytes() if self.store.exists() else None
        assert cli.main(words) == 2
        assert (self.store.read_bytes() if self.store.exists() else None) == before
        return self.capsys.readouterr().err

    def python(self, *words):
        env = os.environ | {"PYTEST_ADDOPTS": "-p no:randomly"}
        return subprocess.run([sys.executable, "-B", *words], env=env, capture_output=True, text=True, check=False)

    def break_rounding(self):
        self.write("shop.py", SHOP["shop.py"].replace("int(cents + 0.5)", "int(cents)"))


@pytest.fixture
def redfirst(tmp_path, monkeypatch, capsys):
    (tmp_path / "redfirst.toml").touch()
    monkeypatch.chdir(tmp_path)
    return Project(capsys)


@pytest.fixture
def shop(redfirst):
    for name, text in SHOP.items():
        redfirst.write(name, text)
    return redfirst


@pytest.fixture
def awkward_names():
    return [
        "</script><script>window.broken = 1</script>",
        '<img src=x onerror="window.broken = 1"> &amp; {{ 7 * 7 }} <!--',
        'a "quoted", \\N back\\',
        "line\nbreak\r\x01\x1b[31m",
        "=1+1",
        "'single'",
        " spaced ",
        "naïve 検査 🙂",
    ]


@pytest.fixture
def awkward(redfirst, awkward_names):
    """A store in which each awkward test covers the one before it."""
    from redfirst.formats.tables import quoted

    cells = list(map(quoted, awkward_names))
    rows = [f"{test},{element}\n" for at, test in enumerate(cells) for element in cells[: at + 1]]
    redfirst("import", "matrix", redfirst.write("m.csv", "test,element\n" + "".join(rows)))
    return redfirst


@pytest.fixture(scope="module")
def browser(need):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def opened(browser, redfirst):
    context = browser.new_context(offline=True, color_scheme="light", permissions=["clipboard-read", "clipboard-write"])
    page, problems, requests = context.new_page(), [], []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(*options, at=""):
        redfirst("report", *options)
        page.goto("about:blank")
        page.goto(Path("redfirst-report.html").absolute().as_uri() + at)
        return page

    yield open_report
    context.close()
    assert problems == []
    assert all(url.startswith(("file:", "data:")) for url in requests)


@pytest.fixture
def supposing(monkeypatch):
    """Gives the report findings that would take many real runs to produce."""
    real = content.content

    def suppose(details=None, **fields):
        monkeypatch.setattr(command, "details_of", lambda *_: details or Details())
        monkeypatch.setattr(content, "content", lambda state, last, *rest: real(state, replace(last, **fields), *rest))

    return suppose
