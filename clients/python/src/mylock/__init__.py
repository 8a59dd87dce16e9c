"""Distributed locks on the MySQL or MariaDB that you already run."""

from mylock._errors import Busy, Closed, Error, Lost, Unavailable

__all__ = ["Busy", "Closed", "Error", "Lost", "Unavailable"]
