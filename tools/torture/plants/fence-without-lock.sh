# shellcheck shell=bash
# The fence checks its claim, but does not pin it.
replace crates/mylock/sql/mysql/queue/fence.sql \
    ' LOCK IN SHARE MODE' \
    ''
hunt --expect G4 mariadb:0:40
