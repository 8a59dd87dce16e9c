# shellcheck shell=bash
# A restart without durability is recorded, but starts no pause.
replace crates/mylock/sql/mysql/server/record.sql \
    "WHEN 'restarted' THEN" \
    "WHEN 'never' THEN"
# Nor does what the clients have seen, which would hide that.
replace crates/mylock/sql/mysql/server/compare_seen.sql \
    'ELSEIF v_behind THEN' \
    'ELSEIF FALSE THEN'
hunt --expect G1,G2 --only lossy-crash lossy-mariadb:0:2
