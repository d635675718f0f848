"""Real ClickHouse servers on loopback, as the shards of one cluster."""

import contextlib
import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Dict, Iterator, List, Optional

from support.tools import require, wait_until

USER, PASSWORD = "profiler", "correct horse battery"
CLUSTER = "profiles"

CONFIG = """<yandex>
  <logger><level>warning</level><log>{folder}/log</log><errorlog>{folder}/errors</errorlog></logger>
  <listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
  <path>{folder}/data/</path><tmp_path>{folder}/data/tmp/</tmp_path>
  <mark_cache_size>100000000</mark_cache_size><keep_alive_timeout>1</keep_alive_timeout><timezone>UTC</timezone>
  <users_config>config.xml</users_config><default_profile>default</default_profile>
  <profiles><default><background_pool_size>2</background_pool_size>
    <connect_timeout_with_failover_ms>5000</connect_timeout_with_failover_ms></default></profiles>
  <quotas><default/></quotas>
  <users><{user}><password>{password}</password><networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota></{user}></users>
  <remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
</yandex>"""
SHARD = ("<shard><replica><host>127.0.0.1</host><port>{tcp}</port><user>{user}</user><password>{password}</password>"
         "</replica></shard>")


class Server:
    def __init__(self, folder: Path, http: int, tcp: int) -> None:
        self.folder, self.http, self.tcp = folder, http, tcp
        self.url = f"http://127.0.0.1:{http}"
        self.process: Optional["subprocess.Popen[bytes]"] = None

    def start(self) -> None:
        program = shutil.which("clickhouse-server", path="/usr/sbin") or require("clickhouse-server")
        self.process = subprocess.Popen([program, f"--config-file={self.folder}/config.xml"], cwd=self.folder,
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def wait(self) -> None:
        def answers() -> bool:
            assert self.process and self.process.poll() is None, (self.folder / "errors").read_text()
            with contextlib.suppress(OSError):
                return self.sql("SELECT 1") == "1"
            return False
        wait_until(answers, "ClickHouse")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def sql(self, statement: str) -> str:
        request = urllib.request.Request(f"{self.url}/?insert_distributed_sync=1", statement.encode(),
                                         {"X-ClickHouse-User": USER, "X-ClickHouse-Key": PASSWORD})
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read().decode().strip()
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None


def environment(servers: List[Server], database: str) -> Dict[str, str]:
    return {"DIAGHOST_FLEET_URL": ",".join(f"{server.url}/{database}" for server in servers),
            "DIAGHOST_FLEET_USER": USER, "DIAGHOST_FLEET_PASSWORD": PASSWORD}


@contextlib.contextmanager
def cluster(folder: Path, n_shards: int) -> Iterator[List[Server]]:
    with contextlib.ExitStack() as held:
        ports = [held.enter_context(socket.create_server(("127.0.0.1",
                                                          0))).getsockname()[1] for _ in range(2 * n_shards)]
    servers = [Server(folder / f"shard{i}", *ports[2 * i:2 * i + 2]) for i in range(n_shards)]
    shards = "".join(SHARD.format(tcp=server.tcp, user=USER, password=PASSWORD) for server in servers)
    try:
        for server in servers:
            server.folder.mkdir()
            (server.folder / "config.xml").write_text(CONFIG.format(
                folder=server.folder, http=server.http, tcp=server.tcp, user=USER, password=PASSWORD, cluster=CLUSTER,
                shards=shards))
            server.start()
        for server in servers:
            server.wait()
        yield servers
    finally:
        for server in servers:
            server.kill()
