"""Distributed locks on the MySQL or MariaDB that you already run.

with mylock.connect(url) as locks, locks.lock("invoice/42", timeout=5) as held:
    send_invoice(held.token)
"""

from mylock._client import Client, Election, RWLock
from mylock._connect import connect, install
from mylock._errors import Busy, Closed, Error, Lost, Unavailable
from mylock._held import Held
from mylock._locks import Lock, RLock, Semaphore

__all__ = [
    "Busy",
    "Client",
    "Closed",
    "Election",
    "Error",
    "Held",
    "Lock",
    "Lost",
    "RLock",
    "RWLock",
    "Semaphore",
    "Unavailable",
    "connect",
    "install",
]
