# shellcheck shell=bash
# A guard hands its lock on although its token was read.
replace crates/mylock/src/guard.rs \
    'self.grants.iter().for_each(|grant| grant.forbid_handoff());' \
    'self.grants.iter().take(0).for_each(|grant| grant.forbid_handoff());'
hunt --expect G4 mariadb:0:40
