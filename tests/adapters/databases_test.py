"""Runs examples/databases.cpp against a real PostgreSQL and a real Redis, started here on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from testbed import reserve_port

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"))
# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None

# The first read of "contended" meets a serialisation conflict, and a read of "stuck" hangs.
SCHEMA = """
create sequence reads;
create function balance_of(name text) returns int language plpgsql as $$ begin
    if name = 'contended' then
        if nextval('reads') = 1 then raise serialization_failure; end if;
    end if;
    if name = 'stuck' then perform pg_sleep(600); end if;
    return 42;
end $$;
create table names as select unnest(array['plain', 'contended', 'stuck']) as name;
create view accounts as select name, balance_of(name) as balance from names;
"""


def start(stack: ExitStack, folder: str, command: list[str], probe: list[str], stop: int) -> subprocess.Popen[bytes]:
    server = stack.enter_context(subprocess.Popen(command, cwd=folder, user=USER, stdout=subprocess.DEVNULL))
    stack.callback(server.send_signal, stop)
    deadline = time.monotonic() + 60
    while subprocess.run(probe, capture_output=True).returncode != 0:
        assert server.poll() is None and time.monotonic() < deadline, f"{command[0]} did not start"
        time.sleep(0.1)
    return server


def main(stack: ExitStack) -> None:
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    if USER:
        shutil.chown(folder, USER)
    postgres_port, redis_port = str(reserve_port()), str(reserve_port())
    conninfo = f"host=127.0.0.1 port={postgres_port} user=test dbname=postgres"
    subprocess.run([POSTGRES / "initdb", "-D", "data", "-U", "test", "-A", "trust", "--no-sync", "--no-locale"],
                   cwd=folder, user=USER, check=True, stdout=subprocess.DEVNULL)
    postgres = start(stack, folder,
                     [f"{POSTGRES}/postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", postgres_port, "-k", ""],
                     [f"{POSTGRES}/psql", conninfo, "-c", SCHEMA], signal.SIGQUIT)
    redis = start(stack, folder, ["redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""],
                  ["redis-cli", "-p", redis_port, "ping"], signal.SIGKILL)

    def expect(account: str, *words: str) -> None:
        ran = subprocess.run([os.environ["EXAMPLE"], conninfo, redis_port, account], capture_output=True, text=True, timeout=60)
        assert all(word in ran.stdout + ran.stderr for word in words), (words, ran)

    expect("plain", "42 from postgres")
    expect("plain", "42 from redis")
    expect("contended", "42 from postgres", "postgres: retry")
    expect("'; drop table names; --", "no such account")
    expect("stuck", "postgres: timeout")

    redis.send_signal(signal.SIGSTOP)
    expect("plain", "42 from postgres", "redis: opened")

    redis.kill()
    postgres.send_signal(signal.SIGQUIT)
    postgres.wait()
    expect("plain", "postgres: retry", "Connection refused")


with ExitStack() as cleanup:
    main(cleanup)
