"""A long job that holds one lock, renews it, and fences each of its transactions.

After `mylock init`, with MYLOCK_URL set and PyMySQL installed: python3 fenced_job.py
"""

import os
import socket
from urllib.parse import unquote, urlsplit

import pymysql
from pymysql.cursors import Cursor

NAME = "report"
TTL_SECONDS = 60


def call(cursor: Cursor, statement: str, *arguments: object) -> int | None:
    """Runs a procedure that returns one value."""
    cursor.execute(statement, arguments)
    value: int | None = cursor.fetchall()[0][0]
    return value


def write_report(cursor: Cursor, token: int) -> None:
    for page in (1, 2, 3):
        cursor.execute("START TRANSACTION")
        # If this process has stalled and lost the lock, this raises error 30076.
        cursor.execute("CALL mylock_fence(%s, %s)", (NAME, token))
        cursor.execute("REPLACE INTO example_report VALUES (%s, %s)", (page, token))
        cursor.execute("COMMIT")
        if not call(cursor, "CALL mylock_renew(%s, %s, %s)", NAME, token, TTL_SECONDS):
            raise RuntimeError("the lock was lost")


def main() -> None:
    url = urlsplit(os.environ["MYLOCK_URL"])
    connection = pymysql.connect(
        host=url.hostname,
        port=url.port or 3306,
        user=unquote(url.username or ""),
        password=unquote(url.password or ""),
        database=unquote(url.path[1:]),
    )
    with connection, connection.cursor() as cursor:
        cursor.execute(
            "CREATE TABLE IF NOT EXISTS example_report (page INT PRIMARY KEY, token BIGINT)"
        )
        holder = f"{socket.gethostname()}:{os.getpid()}"
        token = call(
            cursor, "CALL mylock_acquire(%s, %s, %s, 0)", NAME, holder, TTL_SECONDS
        )
        if token is None:
            print("busy")
            return
        try:
            write_report(cursor, token)
        finally:
            # A release is refused inside a transaction, which a failure may have left open.
            connection.rollback()
            call(cursor, "CALL mylock_release(%s, %s)", NAME, token)
        print("wrote 3 pages")


if __name__ == "__main__":
    main()
