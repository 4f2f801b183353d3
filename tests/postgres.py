"""A PostgreSQL server of one's own, on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PASSWORD = "s3cret-Word"


def programs():
    """The folder of PostgreSQL's programs, or None if it is not installed."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


@dataclass(frozen=True)
class Server:
    port: int

    def address(self, password=PASSWORD, database="postgres"):
        return f"postgresql://analyst:{password}@127.0.0.1:{self.port}/{database}"

    def run(self, sql, rows=None, database="postgres"):
        """What psql prints. `rows` are the bytes for a COPY FROM STDIN."""
        line = [programs() / "psql", "-XAtq", "-c", sql, self.address(database=database)]
        done = subprocess.run(line, input=rows or b"", capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()


@contextmanager
def running_server():
    """Start a new cluster in a temporary folder, as `nobody` in place of root, and stop it."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments, check=True):
            line = [programs() / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(line, user=user, cwd=folder, check=check, stdout=subprocess.DEVNULL)

        (secret := Path(folder) / "password").write_text(PASSWORD)
        for path in (folder, secret) if user else ():
            shutil.chown(path, user)
        login = ["-U", "analyst", "-A", "scram-sha-256", f"--pwfile={secret}"]
        call("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        settings = f"-h 127.0.0.1 -p {port} -k '' -F"
        try:
            call("pg_ctl", "-w", "-l", f"{folder}/log", "-o", settings, "start")
            yield Server(port)
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop", check=False)
