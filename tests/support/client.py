"""A protocol client that checks every message from the host against protocol/openrpc.json."""

import json
import subprocess
import tempfile
import threading
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 180  # seconds; only a hang waits this long

DESCRIPTION = json.loads((ROOT / "protocol/openrpc.json").read_text())
METHODS = {method["name"]: method for method in DESCRIPTION["methods"]}


def validate(value, schema):
    jsonschema.Draft7Validator({"allOf": [schema], "components": DESCRIPTION["components"]}).validate(value)


def params_schema(method):
    params = METHODS[method]["params"]
    return {"type": "object",
            "properties": {param["name"]: param["schema"] for param in params},
            "required": [param["name"] for param in params if param.get("required")]}


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.message, self.kind = error["code"], error["message"], error["data"]["kind"]


class Client:
    """`client.call("profile/functions", session=handle)` returns the result or raises RpcError."""

    def __init__(self, program, root=None, trusted=True, options=None, capabilities=None, initialize=True,
                 check=True, **popen):
        self.check = check
        self.stderr = tempfile.TemporaryFile()
        command = [*program, "serve"] if isinstance(program, list) else [program, "serve"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.stderr,
                                        **popen)
        self.messages = []  # all that the host sent, in order
        self.replies = {}
        self.methods = {}
        self.ended = False
        self.arrived = threading.Condition()
        threading.Thread(target=self._read, daemon=True).start()
        if initialize:
            self.server = self.call("initialize", rootUri=Path(root).as_uri() if root else None,
                                    capabilities=capabilities or {},
                                    initializationOptions={"trusted": trusted, **(options or {})})
            self.notify("initialized")

    def _read(self):
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            body = self.process.stdout.read(int(header.split(b":")[1]))
            if not body.endswith(b"}"):
                break
            message = json.loads(body)
            with self.arrived:
                self.messages.append(message)
                if "method" not in message:
                    self.replies.setdefault(message["id"], []).append(message)
                self.arrived.notify_all()
        with self.arrived:
            self.ended = True
            self.arrived.notify_all()

    def _wait(self, find, what, timeout):
        with self.arrived:
            self.arrived.wait_for(lambda: find() or self.ended, timeout)
            found = find()
        assert found, f"no {what} came; the host said: {self.log()}"
        return found

    def log(self):
        self.stderr.seek(0)
        return self.stderr.read().decode(errors="replace")

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def write_body(self, body):
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def notify(self, method, /, **params):
        self.write_body(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}, default=str).encode())

    def send(self, method, /, **params):
        """Sends a request without waiting, and returns its id for `result`."""
        id = len(self.methods) + 1
        self.methods[id] = method
        request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        self.write_body(json.dumps(request, default=str).encode())
        return id

    def reply(self, id, timeout=PATIENCE):
        return self._wait(lambda: self.replies.get(id), f"reply to {self.methods.get(id)}", timeout).pop(0)

    def result(self, id, timeout=PATIENCE):
        reply = self.reply(id, timeout)
        if "error" in reply:
            raise RpcError(reply["error"])
        if self.check:
            validate(reply["result"], METHODS[self.methods[id]]["result"]["schema"])
        return reply["result"]

    def call(self, method, /, **params):
        return self.result(self.send(method, **params))

    def fails(self, method, /, **params):
        """The RpcError of a request that must fail."""
        try:
            result = self.call(method, **params)
        except RpcError as error:
            return error
        raise AssertionError(f"{method} gave {result}")

    def notifications(self, method):
        """The params of each such notification so far."""
        return [message.get("params", {}) for message in list(self.messages) if message.get("method") == method]

    def wait_for(self, method, matches=lambda params: True, timeout=PATIENCE):
        """The params of the first such notification, past or future."""
        params = self._wait(lambda: [p for p in self.notifications(method) if matches(p)], method, timeout)[0]
        if self.check:
            validate(params, params_schema(method))
        return params

    def open(self, path):
        """The handle of a session folder or trace file."""
        return self.call("session/open", path=path)["session"]

    def record(self, program, *args, tools=("cpu",), cwd=None, env=None, **params):
        """Launches a program, waits for its end, and returns `session/didStop` with its `stdout` and `stderr`."""
        launch = {"program": program, "args": [str(arg) for arg in args], "cwd": cwd, "env": env}
        started = self.call("session/start", target={"launch": launch}, tools=tools, **params)
        return self.wait_stopped(started["session"])

    def wait_stopped(self, session):
        stopped = self.wait_for("session/didStop", lambda params: params["session"] == session)
        output = [params for params in self.notifications("session/output") if params["session"] == session]
        return {**stopped, **{stream: "".join(params["text"] for params in output if params["stream"] == stream)
                              for stream in ("stdout", "stderr")}}

    def functions(self, session, **filter):
        """Each function's row by name, with its shares of the total as `selfShare` and `totalShare`."""
        result = self.call("profile/functions", session=session, filter=filter, limit=100000)
        return {row["name"]: {**row, "selfShare": row["self"] / result["total"],
                              "totalShare": row["total"] / result["total"]} for row in reversed(result["rows"])}

    def rows(self, session, table, **params):
        return self.call("table/rows", session=session, table=table, **{"limit": 100000, **params})["rows"]

    def close(self):
        """Ends the host properly, and fails if it crashed, leaked or complained."""
        if self.process.poll() is None and not self.process.stdin.closed:
            self.call("shutdown")
            self.notify("exit")
            assert self.process.wait(PATIENCE) == 0, self.log()
        self.process.wait(PATIENCE)
        assert not any(word in self.log() for word in ("CRITICAL", "Sanitizer", "runtime error")), self.log()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        try:
            self.close()
        finally:
            self.process.kill()
