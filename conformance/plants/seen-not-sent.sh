# shellcheck shell=bash
# A client never shows the server what it has seen.
replace crates/mylock/src/proto/engine/receive.rs \
    'self.seen = Some((target.name.clone(), target.token));' \
    ''
hunt g1_g3_a_server_whose_disk
