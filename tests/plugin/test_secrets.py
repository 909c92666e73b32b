"""The folder that teams share holds no secret, and nothing from it is run."""

import re
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress

import pytest
from throwaway import BREAK_ROUNDING, SHOP

from redfirst.engine.secrets import Secrets

TOKEN = "made-up-0123456789-abcdefghijklmnopqrstuvwxyz-0123456789"
OPTION = "def pytest_addoption(parser):\n    parser.addoption('--api-token')\n"


def all_kept(folder):
    """Every byte in a folder, with what is compressed in it."""
    kept = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for data in list(kept):
        for start in re.finditer(rb"x[\x01\x9c]", data):
            with suppress(zlib.error):
                kept.append(zlib.decompressobj().decompress(data[start.start() :]))
    return b"".join(kept)


def test_secret_variables_and_options_are_masked_in_stored_messages(throwaway):
    tests = """
        import os
        def test_variable(): assert os.environ["SHOP_API_KEY"] == "other"
        def test_option(request): raise OSError("refused " + request.config.option.api_token)
        def test_address(): raise OSError(os.environ["DATABASE_URL"])
    """
    throwaway.env |= {"SHOP_API_KEY": TOKEN, "DATABASE_URL": "postgres://shop:made-up-word@db/shop"}
    throwaway.write({"conftest.py": OPTION, "test_it.py": tests}).pytest("--api-token", "made-up-too", status=1)
    shown = throwaway.redfirst("prove").output + throwaway.redfirst("triage").stdout
    assert "refused ***" in shown and "postgres://shop:***@db/shop" in shown
    assert b"made-up" not in all_kept(throwaway.store.parent) + shown.encode()


@pytest.mark.parametrize(
    ("words", "is_masked"),
    [
        (["-Ddb.password=VALUE"], True),
        (["-DapiKey=VALUE"], True),
        (["-DargLine=-Xmx1g -Dsonar.token=VALUE"], True),
        (["--env=GITHUB_PAT=VALUE"], True),
        (["--auth", "VALUE"], True),
        (["--keyword", "VALUE"], False),
        (["--tokenizer=VALUE"], False),
        (["--author=VALUE"], False),
    ],
)
def test_which_options_look_secret(words, is_masked):
    secrets = Secrets([word.replace("VALUE", TOKEN) for word in words])
    for text in (f"got {TOKEN}!", f"'{TOKEN[:12]}...{TOKEN[-13:]}' == 'x'"):
        assert (not re.search("made-up|0123456789", secrets.masked(text))) == is_masked


def test_untracked_text_is_kept_apart_and_untracked_data_is_never_shown(throwaway, need):
    need("git")
    throwaway.write(SHOP).commit()
    test = "import draft\ndef test_it():\n    is_fine = 'eu' in open('account.json').read()\n    assert is_fine"
    files = {"account.json": f'["eu", "{TOKEN}"]\n', "draft.py": f"KEY = '{TOKEN}'", "tests/test_it.py": test}
    throwaway.write(files).pytest(status=0)
    throwaway.edit("account.json", "eu", "us")
    shown = throwaway.pytest("--redfirst-prove", status=1).output
    assert "proven      account.json" in shown
    for command in ("prove", "prove --json", "triage --json", "triage --format=markdown", "report report.html"):
        shown += throwaway.redfirst(*command.split()).output
    assert TOKEN not in shown + (throwaway.root / "report.html").read_text("utf-8")
    assert TOKEN.encode() not in all_kept(throwaway.store.parent)
    assert b"def rounded" in all_kept(throwaway.store.parent)
    assert TOKEN in throwaway.redfirst("prove", "--patch").stdout


def test_a_strangers_text_is_run_only_if_the_repository_has_it(throwaway, tmp_path, need):
    need("git")
    mark = tmp_path / "was run"
    throwaway.write(SHOP).commit()
    harm = ("shop/price.py", "def label", f"open({str(mark)!r}, 'w')\ndef label")
    throwaway.edit(*harm)
    throwaway.pytest(status=0)
    mark.unlink()
    shutil.rmtree(throwaway.private)
    throwaway.git("checkout", ".")
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.pytest("--redfirst-prove", status=1)
    assert not mark.exists()


def test_a_strangers_links_lead_no_write_to_the_users_files(recorded_shop, tmp_path):
    mine = tmp_path / "mine"
    mine.mkdir()
    with closing(sqlite3.connect(mine / "kept.db")) as database:
        database.execute("CREATE TABLE orders (net)")
    (mine / "journal").write_text("my diary")
    before = {path.name: path.read_bytes() for path in mine.iterdir()}
    for ending in ("source", "run", "cache"):
        shutil.rmtree(link := recorded_shop.store.with_name(f"store.db.{ending}"), ignore_errors=True)
        link.symlink_to(mine)
    recorded_shop.edit(*BREAK_ROUNDING)
    recorded_shop.pytest("--redfirst-prove", status=1)
    assert {path.name: path.read_bytes() for path in mine.iterdir()} == before
