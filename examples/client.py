#!/usr/bin/env python3
"""A whole client of diaghost, in the steps of docs/clients.md.

It records a program and prints its hottest lines as FILE:LINE: TEXT, which most editors can jump to. In Vim:

    :cexpr system('examples/client.py ./program')
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

Json = dict[str, Any]

MOST_FILES = 20
LEAST_SHARE = 0.01


class Host:
    def __init__(self) -> None:
        self.process = subprocess.Popen(["diaghost", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.last_id = 0

    def send(self, **message: Any) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Json:
        assert self.process.stdout
        header = self.process.stdout.readline() or sys.exit("The host has ended")
        self.process.stdout.readline()
        message: Json = json.loads(self.process.stdout.read(int(header.split(b":")[1])))
        return message

    def wait_for(self, is_wanted: Callable[[Json], bool]) -> Json:
        while not is_wanted(message := self.receive()):
            if message.get("method") == "session/output":
                sys.stderr.write(message["params"]["text"])
        return message

    def request(self, method: str, **params: Any) -> Any:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        reply = self.wait_for(lambda message: message.get("id") == self.last_id)
        return sys.exit(reply["error"]["message"]) if "error" in reply else reply["result"]


def record(host: Host, program: str, args: list[str]) -> Any:
    session = host.request("session/start", target={"launch": {"program": program, "args": args}})["session"]
    stop = host.wait_for(lambda message: message.get("method") == "session/didStop")["params"]
    if "message" in stop:
        sys.exit(stop["message"])
    for diagnostic in stop["summary"]["diagnostics"]:
        print(diagnostic["message"], file=sys.stderr)
    return session


def print_hot_lines(host: Host, session: str) -> None:
    scope = {"session": session, "filter": {"justMyCode": True}}
    found = []
    for file in host.request("profile/hotFiles", **scope, limit=MOST_FILES)["files"]:
        hot = host.request("profile/hotLines", **scope, file=file["file"])
        found += [(line["self"] / hot["total"], file["file"], line["line"]) for line in hot["lines"]]
    for share, path, line in sorted(found, reverse=True):
        if share >= LEAST_SHARE:
            print(f"{path}:{line}: {share:.1%} of the time")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(f"Usage: {sys.argv[0]} PROGRAM [ARGS...]")
    host = Host()
    host.request("initialize", rootUri=Path.cwd().as_uri(), initializationOptions={"trusted": True})
    host.send(method="initialized", params={})
    print_hot_lines(host, record(host, sys.argv[1], sys.argv[2:]))
    host.request("shutdown")
    host.send(method="exit")
    host.process.wait()


if __name__ == "__main__":
    main()
