# shellcheck shell=bash
# A "broken" row is ignored.
replace crates/mylock/src/proto/engine/receive.rs \
    'State::Broken => self.on_broken(row.claim.request()),' \
    'State::Broken => {}'
hunt g2_a_broken_holder
