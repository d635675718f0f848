"""Recording through the protocol: output, endings, live views, and hosts that come and go."""

import os
import signal
import sys
from pathlib import Path

import pytest

from support.client import Client
from support.recording import Recorded, children, process_state, recorded_program, running
from support.tools import DIAGHOST, wait_until

RECORDED = recorded_program()


def launch(client, program, *args, **params):
    return client.call("session/start", target={"launch": {"program": program, "args": list(map(str, args))}}, **params)


def wait_for_samples(client, session):
    client.wait_for("session/didChange", lambda params: params["session"] == session)
    wait_until(lambda: "burn" in client.functions(session), "samples")


def test_the_order_of_messages_and_the_exit_code(client, tmp_path):
    (tmp_path / "a folder").mkdir()
    done = client.record("sh", "-c", 'echo "$GREETING"; pwd >&2; cat; exit 3', cwd="a folder",
                         env={"GREETING": "héllo"},
                         name="greeter", tags={"team": "ß"})
    assert (done["reason"], done["exitCode"]) == ("exited", 3)
    assert (done["stdout"], done["stderr"]) == ("héllo\n", f"{tmp_path}/a folder\n")
    assert (done["summary"]["name"], done["summary"]["tags"]) == ("greeter", {"team": "ß"})
    assert Path(done["summary"]["path"]).parent == tmp_path / ".diaghost/sessions"
    assert client.call("session/stop", session=done["session"]) == client.call("session/stop", session=done["session"])

    order = [message.get("method", "reply") for message in client.messages[1:]]
    order = [each for each in order if each in ("reply", "session/output", "session/didStop")]
    assert order[0] == "reply" and order[-3:] == ["session/didStop", "reply", "reply"]
    assert order.count("session/didStop") == 1


def test_a_revision_that_a_query_saw_outlasts_those_that_nobody_asked_for(client):
    session = launch(client, "sh", "-c", "while :; do :; done")["session"]
    seen = client.call("profile/functions", session=session)
    wait_until(lambda: len({p["revision"] for p in client.notifications("session/didChange")}) > 12, "changes")
    assert client.call("profile/functions", session=session, revision=seen["revision"]) == seen


def test_a_flood_of_output_arrives_whole(client):
    script = "import os\nfor _ in range(300): os.write(1, '€'.encode() * 9999)\nos.write(2, b'\\xff\\0x\\xe2\\x82')"
    done = client.record(sys.executable, "-c", script, options={"runtime": "native"})
    assert done["stdout"] == "€" * 9999 * 300
    assert done["stderr"].replace("\ufffd", "") == "x"


def test_a_descendant_that_keeps_the_pipes_does_not_hold_up_the_end(client):
    done = client.record("sh", "-c", "sleep 600 & echo $!")
    os.kill(int(done["stdout"]), signal.SIGKILL)
    assert done["reason"] == "exited"


def test_views_answer_while_it_records_and_stop_ends_the_program(client):
    started = launch(client, RECORDED, "burn", 600)
    wait_for_samples(client, started["session"])
    summary = client.call("session/stop", session=started["session"])
    [stopped] = client.notifications("session/didStop")
    assert (stopped["reason"], stopped["exitCode"], stopped["summary"]) == ("requested", 128 + signal.SIGTERM, summary)
    assert process_state(started["pid"]) is None


@pytest.mark.slow
def test_a_program_that_ignores_sigterm_is_killed(client):
    started = launch(client, RECORDED, "stubborn")
    client.wait_for("session/output")
    client.call("session/close", session=started["session"])
    assert client.notifications("session/didStop")[0]["exitCode"] == 128 + signal.SIGKILL


def test_an_untrusted_host_may_attach_but_not_launch(tmp_path):
    with Client(DIAGHOST, tmp_path, trusted=False) as client, running(RECORDED, "burn", 600) as burner:
        assert client.fails("session/start", target={"launch": {"program": "true"}}).kind == "untrusted"
        assert client.fails("session/start", target={"project": {"path": "a.csproj"}}).kind == "untrusted"
        [listed] = client.call("process/list", query=str(burner.pid))["processes"]
        session = client.call("session/start", target={"attach": {"pid": listed["pid"]}}, durationMs=200)["session"]
        done = client.wait_stopped(session)
        assert (done["reason"], done["exitCode"], burner.poll()) == ("duration", None, None)


@pytest.mark.parametrize("params, kind", [
    ({}, "invalidParams"),
    ({"target": {}}, "invalidParams"),
    ({"target": {"launch": {}}}, "invalidParams"),
    ({"target": {"launch": {"program": "true"}, "attach": {"pid": 1234}}}, "invalidParams"),
    ({"target": {"launch": {"program": "true", "args": "x"}}}, "invalidParams"),
    ({"target": {"launch": {"program": "true", "env": {"A=B": "x"}}}}, "invalidParams"),
    ({"target": {"launch": {"program": "true", "cwd": "nowhere"}}}, "launchFailed"),
    ({"target": {"launch": {"program": ""}}}, "launchFailed"),
    ({"target": {"attach": {"pid": -1}}}, "invalidParams"),
    ({"target": {"attach": {"pid": 2**31 - 2}}}, "noSuchProcess"),
    ({"target": {"launch": {"program": "true"}}, "tools": []}, "invalidParams"),
    ({"target": {"launch": {"program": "true"}}, "tools": ["heat"]}, "unsupportedTool"),
    ({"target": {"launch": {"program": "true"}}, "tools": ["gc"]}, "unsupportedTool"),
    ({"target": {"launch": {"program": "true"}}, "frequencyHz": 0}, "invalidParams"),
])
def test_a_refused_start_leaves_no_session(host, params, kind):
    assert host.fails("session/start", **params).kind == kind
    assert host.call("session/list")["sessions"] == []


@pytest.mark.parametrize("ending", ["shutdown", "kill"])
def test_a_recording_ends_cleanly_with_its_host(tmp_path, ending):
    client = Client(DIAGHOST, tmp_path)
    started = launch(client, RECORDED, "burn", 600)
    wait_for_samples(client, started["session"])
    client.close() if ending == "shutdown" else client.process.kill()
    session = Recorded(started["path"])
    wait_until(lambda: not session.summary()["recording"])
    assert process_state(started["pid"]) is None and "interrupted" not in session.diagnostics()


def test_a_killed_recorder_is_a_failure_with_a_summary(client):
    started = launch(client, RECORDED, "burn", 600)
    wait_for_samples(client, started["session"])
    os.kill(children(client.process.pid)[0], signal.SIGKILL)
    done = client.wait_stopped(started["session"])
    assert done["reason"] == "failed" and done["summary"]["sampleCount"] > 0
    wait_until(lambda: process_state(started["pid"]) is None)


def test_a_detached_recording_outlives_its_hosts(tmp_path):
    first = Client(DIAGHOST, tmp_path)
    started = launch(first, "sh", "-c", "while :; do echo tick; sleep 0.02; done", detached=True, durationMs=120000)
    first.process.kill()
    with Client(DIAGHOST, tmp_path) as second:
        second.open(started["path"])
        assert "tick" in second.wait_for("session/output")["text"]
    with Client(DIAGHOST, tmp_path, trusted=False) as third:
        session = third.open(started["path"])
        assert third.call("session/command", session=session, command="pause") == {"paused": True}
        third.call("session/stop", session=session)
        assert third.wait_stopped(session)["reason"] == "requested"
        assert third.fails("session/command", session=session, command="pause").kind == "notRecording"
    assert process_state(started["pid"]) is None


def test_a_host_follows_a_recording_made_in_a_terminal(client, tmp_path):
    with running(DIAGHOST, "record", "-o", tmp_path / "out", RECORDED, "burn", 600, cwd=tmp_path) as terminal:
        session = client.open(tmp_path / "out")
        wait_for_samples(client, session)
        terminal.send_signal(signal.SIGINT)
        assert client.wait_stopped(session)["reason"] == "requested"
        assert terminal.wait() == 0
