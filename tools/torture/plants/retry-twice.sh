# shellcheck shell=bash
# A call that the server has applied already is applied again.
replace crates/mylock/sql/mysql/v1/call.sql \
    'SET v_repeat = v_seq = p_seq;' \
    'SET v_repeat = p_repeat;'
hunt --expect G7 --only lose-reply,replay mariadb:0:40
