# shellcheck shell=bash
# A call that the server has applied already is applied again.
replace crates/mylock/sql/mysql/batch/sync_lists.sql \
    'v_repeat = v_seq >= p_seq' \
    'v_repeat = FALSE'
hunt --expect G7 --only lose-reply,replay mariadb:0:40
