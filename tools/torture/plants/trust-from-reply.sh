# shellcheck shell=bash
# A client counts its trust from the reply to a renewal, and not from when it sent that.
replace crates/mylock/src/proto/engine/receive.rs \
    'lease.term.extend(flight.first_sent, trust)' \
    'lease.term.extend(now, trust)'
hunt --expect G1,G2 --only fade mariadb:0:15
