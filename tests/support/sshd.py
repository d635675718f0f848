"""A real sshd on loopback that lets this user in with a fresh key."""

import contextlib
import getpass
import os
import socket
import subprocess

from support.tools import require, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serve_ssh(folder):
    """The start of a command line that runs its rest through ssh."""
    sshd, port = require("/usr/sbin/sshd"), free_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd.conf").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        f"PidFile {folder}/pid\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    with subprocess.Popen([sshd, "-D", "-f", folder / "sshd.conf", "-E", folder / "sshd.log"]) as server:
        try:
            wait_until((folder / "pid").exists, "sshd")
            yield ["ssh", "-F", "none", "-i", str(folder / "user"), "-p", str(port), "-o", "BatchMode=yes",
                   "-o", f"UserKnownHostsFile={folder}/known", f"{getpass.getuser()}@127.0.0.1"]
        finally:
            server.terminate()
