"""The agent runs only the user's own code, and secrets stay off command lines."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from jvm.projects import JUNIT4, QUICK

from redfirst.errors import UserError
from redfirst.languages.jvm import toolchain
from redfirst.runners.junit.protocol import server


@pytest.fixture
def agent(cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    return toolchain.agent()


def test_an_agent_that_others_can_write_is_not_run(agent):
    agent.tools.chmod(0o666)
    try:
        with pytest.raises(UserError, match="another user could have written"):
            toolchain.agent()
    finally:
        agent.tools.chmod(0o644)


def test_the_agent_takes_settings_only_from_the_users_own_folder(agent):
    def complaint(option):
        return subprocess.run(["java", QUICK, option, "-version"], capture_output=True, text=True, check=True).stderr

    with server.serving(agent, {"root": "."}, pytest.fail, pytest.fail) as option:
        assert "redfirst" not in complaint(option)
        assert "belongs to another user" in complaint(option.replace(f"={os.geteuid()},", f"={os.geteuid() + 1},"))


def test_a_connection_that_says_nothing_is_dropped(agent, monkeypatch):
    monkeypatch.setattr(server, "GREETING_SECONDS", 0.05)
    with server.serving(agent, {}, pytest.fail, pytest.fail) as option:
        lines = Path(option.partition(",")[2], "agent.properties").read_text().splitlines()
        port = int(dict(line.split("=", 1) for line in lines)["port"])
        with socket.create_connection(("127.0.0.1", port), timeout=20) as idle:
            assert idle.recv(1) == b""


def test_replay_has_the_properties_and_keeps_them_off_its_command_line(new_project):
    project = new_project("junit4")
    project.tests(
        JUNIT4,
        ATest=r"""public class ATest {
            public static void main(String[] args) {
                System.setProperty("file.uploads", "inbox");
                System.setProperty("user.language", "de");
                JUnitCore.main("p.ATest");
            }
            @Test public void given() {
                assertEquals("hunter \"2\\ #", System.getProperty("password"));
                assertEquals("inboxde", System.getProperty("file.uploads") + System.getProperty("user.language"));
                Log.ran(ProcessHandle.current().info().commandLine().get().contains("hunter") ? "shown" : "hidden");
            }
        }""",
    )
    project.compile()
    project.java('-Dpassword=hunter "2\\ #', "p.ATest")
    assert project.ran == ["shown"]
    project.redfirst("replay")
    assert project.ran == ["hidden"]
