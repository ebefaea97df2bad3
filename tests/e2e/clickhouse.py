"""Starts real ClickHouse servers on loopback, with the schema of deploy/clickhouse."""
import contextlib
import os
import shutil
import socket
import subprocess
import urllib.error
import urllib.request

from harness import ROOT, wait_until

SERVER = shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin")
SCHEMA = ROOT / "deploy" / "clickhouse"
PASSWORD = "p@ss: w'rd"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

USERS = f"""<yandex>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users>
    <default><password/><networks><ip>127.0.0.1</ip></networks>
      <profile>default</profile><quota>default</quota></default>
    <tacho><password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks>
      <profile>default</profile><quota>default</quota></tacho>
  </users>
</yandex>"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


class Server:
    def __init__(self, folder, ports):
        self.folder = folder
        self.http_port, self.tcp_port, self.https_port = ports
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.process = None

    def configure(self, cluster, tls):
        """`tls` is a folder with server.pem and server.key, or None."""
        shards = "".join(f"<shard><replica><host>127.0.0.1</host><port>{shard.tcp_port}</port>"
                         "</replica></shard>" for shard in cluster)
        secure = f"""<https_port>{self.https_port}</https_port>
          <openSSL><server><certificateFile>{tls}/server.pem</certificateFile>
            <privateKeyFile>{tls}/server.key</privateKeyFile>
            <verificationMode>none</verificationMode></server></openSSL>""" if tls else ""
        self.folder.mkdir()
        (self.folder / "users.xml").write_text(USERS)
        (self.folder / "config.xml").write_text(f"""<yandex>
          <logger><level>warning</level><log>{self.folder}/log</log></logger>
          <listen_host>127.0.0.1</listen_host>
          <http_port>{self.http_port}</http_port><tcp_port>{self.tcp_port}</tcp_port>{secure}
          <path>{self.folder}/data/</path><users_config>users.xml</users_config>
          <mark_cache_size>100000000</mark_cache_size><timezone>UTC</timezone>
          <remote_servers><tacho>{shards}</tacho></remote_servers>
        </yandex>""")

    def start(self):
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen([SERVER, f"--config-file={self.folder}/config.xml"],
                                            cwd=self.folder, stdout=output, stderr=output)
        wait_until(self.answers, seconds=60)

    def answers(self):
        assert self.process.poll() is None, (self.folder / "output").read_text()
        with contextlib.suppress(OSError), OPENER.open(f"{self.url}/ping", timeout=5):
            return True

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def post(self, sql, database="tacho"):
        try:
            with OPENER.open(f"{self.url}/?database={database}", sql.encode(), 300) as answer:
                return answer.read()
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None

    def rows(self, sql, database="tacho"):
        return [line.split("\t") for line in self.post(sql, database).decode().splitlines()]

    def run_script(self, name, database):
        """In a database that it first makes anew."""
        self.post(f"DROP DATABASE IF EXISTS {database}", "default")
        self.post(f"CREATE DATABASE {database}", "default")
        for statement in (SCHEMA / name).read_text().split(";\n")[:-1]:
            self.post(statement, database)


@contextlib.contextmanager
def running(folder, shards, tls=None):
    """Gives the servers. One alone has plain tables, and several have distributed ones."""
    ports = free_ports(3 * shards)
    servers = [Server(folder / f"shard{i}", ports[3 * i:3 * i + 3]) for i in range(shards)]
    try:
        for server in servers:
            server.configure(servers, tls)
            server.start()
            server.run_script("tables.sql", "tacho" if shards == 1 else "tacho_shard")
            if shards > 1:
                server.run_script("cluster.sql", "tacho")
        yield servers
    finally:
        for server in servers:
            server.kill()
