#!/bin/sh
# HAProxy's health check: succeeds if the node whose address is $3 and port is $4 takes writes.
cd "${0%/*}" || exit
[ "$(./mysql --defaults-file=client.cnf --host="$3" --port="$4" --skip-column-names <writer.sql 2>&1)" = 1 ]
