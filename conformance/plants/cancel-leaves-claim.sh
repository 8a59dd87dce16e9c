# shellcheck shell=bash
# A request that is cancelled before its token is known never leaves.
replace crates/mylock/src/proto/engine/receive.rs \
    'self.leave(id, false);' \
    ''
hunt g7_a_request_cancelled_while
