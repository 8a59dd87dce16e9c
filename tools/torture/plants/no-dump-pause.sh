# shellcheck shell=bash
# A loaded dump is recorded, but starts no pause.
replace crates/mylock/sql/mysql/server/record.sql \
    "WHEN 'reloaded' THEN" \
    "WHEN 'never' THEN"
# Nor does what the clients have seen, which would hide that.
replace crates/mylock/sql/mysql/server/compare_seen.sql \
    'ELSEIF v_behind THEN' \
    'ELSEIF FALSE THEN'
hunt --expect G1,G2 --only dump mariadb:0:2
