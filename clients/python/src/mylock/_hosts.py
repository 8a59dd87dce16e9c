"""Where connections come from. Of several hosts, it finds the one that takes writes."""

from dataclasses import dataclass, field

from mylock._clock import now
from mylock._errors import CONFLICTS, TOO_MANY_CONNECTIONS, Error, code
from mylock._link import Link, Wait
from mylock._request import Call
from mylock._sql import Connect
from mylock._threads import Signal

# For the first connection.
LOGIN_TIMEOUT = 10
# How long a hung host can hold up one that has answered.
_STRAGGLERS = 0.5
_KEPT_LOGINS = 2


@dataclass
class Hosts:
    connectors: list[Connect]
    database: str | None
    # Whether connections go back to no pool, and how many may be open at once.
    are_own: bool = False
    max_connections: int = 1
    # Those under way, the newest first.
    _logins: list[Link] = field(default_factory=list, init=False)

    def connect(self, greeting: Call, seconds: float, wait: Wait) -> Link:
        """Greets every host at once, and returns the first in order that answers well.

        On Galera, that is the node which other clients use. If it is gone, another takes its place.
        """
        for _ in range(3):
            best = self._survey(greeting, seconds, wait)
            try:
                if len(self.connectors) == 1 or self._agree_on(best, greeting, seconds, wait):
                    self._logins.remove(best)
                    self.database = best.database
                    return best
            finally:
                self.give_up()
        raise ConnectionError("other clients keep choosing a Galera node that this one cannot reach")

    def give_up(self, keep: int = 0) -> None:
        while len(self._logins) > keep:
            self._logins.pop().close()

    def _survey(self, greeting: Call, seconds: float, wait: Wait) -> Link:
        fresh = [Link(host, self.are_own, self.database, greeting) for host in self.connectors]
        self._logins[:0] = fresh
        deadline = now() + seconds
        while now() < deadline:
            news = Signal()
            for link in [link for link in self._logins if not link.login.is_set]:
                link.login.listen(news.set)
            reached = {link.host for link in self._logins if not link.login.failure}
            if all(link.login.is_set or link.host in reached for link in fresh):
                break
            if any(link.rank() == 0 for link in self._logins):
                deadline = min(deadline, now() + _STRAGGLERS)
            if not wait(news, deadline - now()):
                break
        best = min(self._logins, key=lambda link: (link.rank(), self.connectors.index(link.host)))
        if failure := best.login.failure:
            # A login may be slower than a call may be, so the latest few go on, for the next survey to take.
            for link in [link for link in self._logins if link.login.is_set and link.login.failure]:
                self._logins.remove(link)
                link.close()
            self.give_up(keep=_KEPT_LOGINS * len(self.connectors))
            raise failure
        return best

    def _agree_on(self, best: Link, greeting: Call, seconds: float, wait: Wait) -> bool:
        """Writes that conflict between Galera nodes can stall a cluster, so all clients must follow to a new one."""
        if len({link.login.rows[0].get("installation") for link in self._logins if not link.login.failure}) > 1:
            raise Error("the URL's hosts have different installations of mylock; list only servers that replicate")
        if not (choose := best.login.rows[0].get("choose")):
            return True
        for failure in (link.login.failure for link in self._logins):
            # A node that is merely full still works.
            if failure and code(failure) in TOO_MANY_CONNECTIONS:
                raise failure
        try:
            best.send(choose).result(seconds, wait)
        except Exception as failure:
            if code(failure) not in CONFLICTS:
                raise
        return not best.send(greeting).result(seconds, wait)[0]["elsewhere"]
