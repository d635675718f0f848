import pytest

from support.agent import Run


@pytest.fixture
def trace(client, tmp_path):
    """Records a command to its end in tmp_path. Other keywords are the recording's options."""
    def trace(command, tools, status=0, env=None, **options):
        stopped = client.record(*command, tools=tools.split(","), cwd=tmp_path, env=env, options=options)
        assert (stopped["reason"], stopped["exitCode"]) == ("exited", status), stopped["stderr"]
        return Run(client, stopped["summary"], stopped["stdout"])
    return trace


@pytest.fixture
def launch(client, tmp_path):
    """The same without waiting."""
    def launch(command, tools, **options):
        target = {"launch": {"program": command[0], "args": command[1:], "cwd": tmp_path}}
        return Run(client, client.call("session/start", target=target, tools=tools.split(","), options=options))
    return launch
