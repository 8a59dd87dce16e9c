"""The manual's tasks on a real prefork worker, whose broker is in the database."""

import os
import signal

from celery import Celery
from support import SHORT_TTL, Program, until, write_doc_file

BILLING = """
import os, pathlib, signal
from sqlalchemy import text

def charge(connection, invoice):
    connection.execute(text("INSERT INTO charges VALUES (:invoice, :pid)"), {"invoice": invoice, "pid": os.getpid()})
    if not pathlib.Path("hung").exists():
        pathlib.Path("hung").write_text(str(os.getpid()))
        signal.pause()
"""
SETTINGS = """
from celery.signals import task_postrun
from tasks import app

app.conf.update(worker_lost_wait=0.1, worker_redirect_stdouts=False)
task_postrun.connect(lambda task, state, **_: print(f"{task.name} {state}\\n", end=""), weak=False)
"""


def test_a_task_runs_once_although_it_is_sent_twice_and_a_worker_is_killed(empty_database, tmp_path):
    database, url = empty_database, empty_database.url_for("pymysql")
    database.command("init", "--max-ttl", f"{2 * SHORT_TTL}s")
    database.query("CREATE TABLE invoices (id INT PRIMARY KEY, paid BOOL) SELECT 7 AS id, FALSE AS paid")
    database.query("CREATE TABLE charges (invoice INT, pid INT)")
    write_doc_file(tmp_path, "tasks.py")
    (tmp_path / "billing.py").write_text(BILLING)
    (tmp_path / "worker.py").write_text(SETTINGS)
    hung = tmp_path / "hung"
    command = ["-m", "celery", "--quiet", "--app=worker", "worker", "--pool=prefork", "--concurrency=3"]
    environment = {"MYLOCK_URL": database.url, "DATABASE_URL": url, "BROKER_URL": f"sqla+{url}"}

    with Celery(broker=f"sqla+{url}") as app:
        for _ in range(2):
            app.send_task("tasks.pay", [7])
        with Program(*command, cwd=tmp_path, **environment) as worker:
            victim = int(until(lambda: hung.exists() and hung.read_text(), 60))
            until(lambda: database.claims("invoice/7") == ["held", "waiting"])
            holders = database.query("SELECT holder FROM mylock_locks ORDER BY token")
            assert [holder.endswith(f":{victim}") for (holder,) in holders] == [True, False]

            os.kill(victim, signal.SIGKILL)
            # The one that waited, and the victim's, which is delivered again.
            assert [worker.line(), worker.line()] == ["tasks.pay SUCCESS"] * 2
            ((invoice, pid),) = database.query("SELECT invoice, pid FROM charges")
            assert invoice == 7 and pid != victim
            assert database.claims("invoice/7") == []

            for _ in range(5):
                app.send_task("tasks.send_reminders")
            lines = sorted(worker.line() for _ in range(6))
            assert lines == ["sending reminders", *["tasks.send_reminders SUCCESS"] * 5]
