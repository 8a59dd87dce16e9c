# shellcheck shell=bash
# A replica that takes over lifts its tokens, but grants them at once.
replace crates/mylock/sql/mysql/server/start_pause.sql \
    'pause_until = GREATEST(pause_until, v_until)' \
    'pause_until = 0'
hunt --expect G1,G2 --only failover async-mariadb:0:3
