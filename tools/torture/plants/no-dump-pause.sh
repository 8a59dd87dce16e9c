# shellcheck shell=bash
# A loaded dump is recorded, but starts no pause.
replace crates/mylock/sql/mysql/server/record.sql \
    "WHEN 'reloaded' THEN" \
    "WHEN 'never' THEN"
hunt --expect G1,G2 --only dump mariadb:0:2
