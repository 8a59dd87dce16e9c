"""How a recorded run has ended, as its holder sees it."""

from typing import Literal, NamedTuple

Outcome = Literal["ok", "failed", "stopped"]
EXIT_CODES = range(-(2**31), 2**31)


class Ending(NamedTuple):
    outcome: Outcome
    exit_code: int | None = None


OK, FAILED, STOPPED = Ending("ok"), Ending("failed"), Ending("stopped")


def of_block(raised: BaseException | None) -> Ending:
    if isinstance(raised, SystemExit):
        # As the interpreter does, which prints any other code and exits with 1.
        code = 0 if raised.code is None else int(raised.code) if isinstance(raised.code, int) else 1
        return Ending("failed" if code else "ok", code if code in EXIT_CODES else None)
    # What is no Exception comes from outside the work: Ctrl-C, a cancellation, a closed generator, a killed greenlet.
    return OK if raised is None else FAILED if isinstance(raised, Exception) else STOPPED
