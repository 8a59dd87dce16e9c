# shellcheck shell=bash
# Any row with a token is taken for a grant.
replace crates/mylock/src/proto/engine/receive.rs \
    ' if row.state == State::Held' \
    ''
hunt g5_waiters
