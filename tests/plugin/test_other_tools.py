"""Living with other tools: their results stay as they are, and ours stay right."""

import json
import re
import sys
import zipfile

import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP

ROUNDING_TESTS = {"test_receipt", "test_total", "test_refund", "test_rounds_half_up"}


def test_coverage_py_reports_the_same_lines_and_branches(throwaway, request):
    sample = (request.config.rootpath / "tests/python/sample.py").read_bytes()
    test = "import sample, pytest\n@pytest.mark.parametrize('n', [0, 2])\n"
    test += "def test_it(n):\n    for case in sample.CASES: case(n)"
    throwaway.write({"sample.py": sample, "test_it.py": test}).plugins.append("pytest_cov")
    reports = []
    for run in (throwaway.plain, throwaway.pytest):
        assert run("--cov=.", "--cov-branch", "--cov-report=json").status == 0
        reports.append(json.loads((throwaway.root / "coverage.json").read_text())["files"])
    assert reports[0] == reports[1]
    assert reports[0]["sample.py"]["missing_branches"]
    assert throwaway.covering("branches") == {"test_it[0]", "test_it[2]"}


def test_a_debugger_steps_as_it_would(throwaway):
    throwaway.write(SHOP).edit("shop/price.py", "    if cents < 0:", "    breakpoint()\n    if cents < 0:")
    sessions = [
        re.findall(
            r"^(?:\(Pdb\) )?(?:->|>|--Return).*", run("-k", "half_up", stdin="n\nn\nn\nc\n").output, re.MULTILINE
        )
        for run in (throwaway.plain, throwaway.pytest)
    ]
    assert len(sessions[0]) > 5
    assert sessions[0] == sessions[1]


def test_pdb_opens_on_the_failure(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    done = recorded_shop.pytest("--pdb", "-k", "half_up", stdin="p price.rounded(7.9) * 11\nc\n", status=1)
    assert "(Pdb) 77" in done.output


def test_warnings_as_errors_and_no_cache_or_terminal(throwaway):
    throwaway.write(SHOP).pytest("-W", "error", "-p", "no:cacheprovider", status=0)
    throwaway.edit(*BREAK_ROUNDING)
    done = throwaway.pytest("-W", "error", "-p", "no:cacheprovider", status=1)
    assert "3 failed, 3 passed in" in done.output
    throwaway.write({"go.py": "import os, pytest\ndel os.environ['PYTEST_ADDOPTS']\nexit(pytest.main())"})
    silent = throwaway.run(sys.executable, "go.py", "-predfirst", "--redfirst", "-pno:terminal")
    assert (silent.status, silent.stdout) == (1, "")
    assert "of 6 tests" in silent.notices[0]


def test_patched_time_files_and_directories(throwaway):
    tests = """
        import os, time, freezegun
        from unittest import mock

        def test_frozen():
            with freezegun.freeze_time("2001-01-01") as frozen:
                frozen.tick(3600)
                import lazy_a
                lazy_a.work()
        def test_fake_files(fs):
            fs.create_file("/data.txt", contents="fake")
            assert open("/data.txt").read() == "fake"
            eager.work()
        def test_mocked():
            with mock.patch("builtins.open") as opened, mock.patch("os.getcwd") as asked, mock.patch("os.listdir"):
                import lazy_b
                lazy_b.work()
            assert not opened.called and not asked.called
        def test_elsewhere(tmp_path):
            os.chdir(tmp_path)
            (tmp_path / "data.txt").write_text("not the project's")
            open("data.txt").close()
            import lazy_c
            lazy_c.work()
        import eager
    """
    conftest = "import freezegun\nice = freezegun.freeze_time('2002-02-02')\nice.start()\n"
    conftest += "def pytest_collection_finish(): ice.stop()"
    modules = {f"{name}.py": "def work():\n    return 1" for name in ("lazy_a", "lazy_b", "lazy_c", "eager")}
    throwaway.write(modules, {"test_it.py": tests, "data.txt": "real", "conftest.py": conftest})
    throwaway.plugins.append("fakefs")
    throwaway.pytest(status=0)
    found = {
        test: {unit for unit, _ in blocks if "work" in unit or "data" in unit}
        for test, blocks in throwaway.coverage().items()
    }
    assert list(found.values()) == [{f"{name}.py::work"} for name in ("lazy_a", "eager", "lazy_b", "lazy_c")]
    assert all(0 < test["duration"] < 60 for test in throwaway.json("tests")["tests"])


def test_code_from_odd_places(throwaway):
    tests = """
        import importlib.machinery, pathlib, runpy, sys, cloudpickle, pytest
        HERE = pathlib.Path(__file__).parent

        def test_exec():
            exec("def f(): return 1\\nf()", {})
            exec(compile("def g(): return 1\\ng()", str(HERE / "bom.py"), "exec"), {})
            exec(compile("x = 1", "no/such/file.py", "exec"), {})
        def test_no_extension():
            assert runpy.run_path(str(HERE / "tool"))["answer"] == 42
        def test_zip():
            sys.path.append(str(HERE / "lib.zip"))
            import zipped
            assert zipped.work() == 1
        def test_symlink():
            import linked.inner
            assert linked.inner.work() == 1
        def test_encodings():
            import bom, latin
            assert bom.work() + latin.work() == "é" * 2
        def test_syntax_error():
            with pytest.raises(SyntaxError):
                import broken
        def test_deep():
            import deep
            assert deep.work() == 600
        def test_functions_are_as_they_were():
            import latin
            assert latin.work.__doc__ == "Text." and hash(latin.work.__code__)
            assert [name for name in vars(latin) if not name.startswith("__")] == ["work"]
            assert cloudpickle.loads(cloudpickle.dumps(lambda: 3))() == 3
    """
    files = {
        "test_it.py": tests,
        "tool": "answer = 42",
        "real/inner.py": "def work(): return 1",
        "bom.py": "\ufeffdef work():\r\n    return 'é'\r\n".encode(),
        "latin.py": "# coding: latin-1\ndef work():\n    'Text.'\n    return 'é'\n".encode("latin-1"),
        "broken.py": "def (",
        "deep.py": "def work():\n    return " + "+".join(["int(1)"] * 600),
    }
    throwaway.write(files)
    (throwaway.root / "linked").symlink_to("real")
    with zipfile.ZipFile(throwaway.root / "lib.zip", "w") as archive:
        archive.writestr("zipped.py", "def work(): return 1")
    throwaway.pytest(status=0)
    assert throwaway.covering("real/inner.py::work") == {"test_symlink"}
    assert throwaway.covering("latin.py::work") == {"test_encodings"}
    assert throwaway.covering("tool") == {"test_no_extension"}


@pytest.mark.parametrize("file", ["shop/price.py", "tests/test_price.py"])
def test_a_syntax_error_is_reported_as_pytest_reports_it(recorded_shop, file):
    recorded_shop.edit(file, "):\n", ":\n")
    plain, done = recorded_shop.plain(), recorded_shop.pytest(status=2)
    errors = [run.output.partition("= ERRORS =")[2].partition("short test summary")[0] for run in (plain, done)]
    assert "SyntaxError" in errors[0]
    assert errors[0] == errors[1]
    assert len(recorded_shop.causes()) == 1
    assert len(recorded_shop.json("tests")["tests"]) == 6


def test_a_background_thread_runs_while_hits_are_read(throwaway):
    tests = """
        import itertools, sys, threading, pytest, work
        sys.setswitchinterval(1e-6)
        def spin():
            for name in itertools.cycle(range(200)):
                getattr(work, f"f{name}")()
        threading.Thread(target=spin, daemon=True).start()
        @pytest.mark.parametrize("n", range(60))
        def test_it(n): work.own()
    """
    work = "def own(): pass\n" + "".join(f"def f{n}(): pass\n" for n in range(200))
    throwaway.write({"work.py": work, "test_it.py": tests}).pytest(status=0)
    assert len(throwaway.covering("own")) == 60


def test_an_installed_copy_is_matched_to_its_source(throwaway):
    source = {name: text for name, text in SHOP.items() if name.startswith("shop/")}
    tests = {name: text for name, text in SHOP.items() if name.startswith("tests/")}
    installed = {f".tox/py/lib/site-packages/{name}": text for name, text in source.items()}
    throwaway.write({f"src/{name}": text for name, text in source.items()}, tests, installed)
    throwaway.env["PYTHONPATH"] = str(throwaway.root / ".tox/py/lib/site-packages")
    throwaway.pytest(status=0)
    assert throwaway.covering("src/shop/price.py::rounded") == ROUNDING_TESTS
    for name in ("price", "cart"):
        throwaway.edit(f"src/shop/{name}.py", "def ", "def  ")
    assert "ran no code under test; name it with --redfirst-source" in throwaway.pytest(status=0).notices[-1]


def test_a_plugin_loaded_before_us_is_recorded(throwaway):
    throwaway.write(SHOP).plugins.insert(0, "shop.cart")
    throwaway.pytest(status=0)
    assert throwaway.covering("rounded") == ROUNDING_TESTS


def test_every_kind_of_test_is_recorded_and_ordered(throwaway):
    work = '''
        def documented():
            """
            >>> documented()
            1
            """
            return 1
    '''
    kinds = ["text", "unit", "sub", "waited", "given"]
    tests = """
        import asyncio, unittest, hypothesis, hypothesis.strategies, pytest, kinds

        class Case(unittest.TestCase):
            def test_unit(self):
                assert kinds.unit() == 1
            def test_sub(self):
                for n in range(3):
                    with self.subTest(n=n):
                        assert n != 1 or kinds.sub() == 1

        @pytest.mark.asyncio
        async def test_waited():
            await asyncio.sleep(0)
            assert kinds.waited() == 1

        @hypothesis.settings(max_examples=3, database=None, deadline=None)
        @hypothesis.given(hypothesis.strategies.integers())
        def test_given(n):
            assert kinds.given() == 1
    """
    files = {
        "work.py": work,
        "kinds.py": "".join(f"def {kind}():\n    return 1\n" for kind in kinds),
        "tests/test_z.py": tests,
        "tests/test_z.txt": ">>> import kinds\n>>> kinds.text()\n1\n",
    }
    throwaway.write(BYSTANDERS, files).plugins.append("asyncio")
    throwaway.pytest("--doctest-modules", status=0)
    throwaway.edit("work.py", "    1\n", "    2\n")
    assert throwaway.pytest("--doctest-modules", status=1).order[0] == "work.documented"
    assert throwaway.causes()[0]["suspects"][0] == "work.py::documented.__doc__"
    throwaway.edit("kinds.py", "return 1", "return 2")
    throwaway.pytest("--doctest-modules", status=1)
    assert not any("bystander" in test for test in throwaway.json("order")["order"][:6])
    found = {cause["suspects"][0]: cause["tests"] for cause in throwaway.causes()}
    for kind in kinds:
        (test,) = found[f"kinds.py::{kind}"]
        assert test.endswith("test_z.txt" if kind == "text" else f"test_{kind}")


def test_a_pass_after_a_rerun_is_flaky_and_holds_no_front(throwaway):
    flaky = "tries = []\ndef test_flaky():\n    tries.append(1)\n    assert len(tries) > 1"
    throwaway.write(SHOP, {"tests/test_z.py": flaky}).plugins.append("rerunfailures")
    assert "read first" not in throwaway.pytest("--reruns=1", status=0).output
    assert throwaway.json("why", "test_flaky")["history"] == "k"
    throwaway.pytest(status=1)
    throwaway.edit(*BREAK_ROUNDING)
    assert throwaway.pytest(status=1).order[0] in ROUNDING_TESTS


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="only probes alter a function's code")
def test_numba_can_compile_a_function_of_another_module(throwaway):
    work = "def double(n):\n    if n:\n        return 2 * n\n    return 0\ndef other():\n    return 1"
    fast = "import numba, work\ndouble = numba.njit(work.double)"
    tests = "import fast, work\ndef test_fast(): assert fast.double(2) == 4\ndef test_other(): assert work.other()"
    throwaway.write({"work.py": work, "fast.py": fast, "test_it.py": tests}).pytest(status=0)
    assert throwaway.covering("work.py::other") == {"test_other"}
