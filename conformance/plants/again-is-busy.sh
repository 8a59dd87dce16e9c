# shellcheck shell=bash
# A try that the server answers with "again" is reported as busy.
replace crates/mylock/src/proto/engine/receive.rs \
    'Some(State::Busy | State::Paused)' \
    'Some(State::Busy | State::Paused | State::Again)'
hunt g8_a_lost_refusal
