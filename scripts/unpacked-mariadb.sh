#!/bin/sh
# Stands in bin/ for each program of a MariaDB that lib.sh unpacked, and runs the program of its own
# name on the loader and libraries that came with it: this system's may be too old.
set -eu
prefix=${0%/*}/..
program=$prefix/usr/bin/${0##*/}
[ -e "$program" ] || program=$prefix/usr/sbin/${0##*/}
case $program in
*/mariadb-install-db) exec "$program" "$@" --basedir="$prefix" ;;
esac
for loader in "$prefix"/usr/lib/*-linux-*/ld-linux*; do
    libraries=${loader%/*}
done
# Where the server, and the clients, look for their plugins.
export MY_BASEDIR_VERSION="$prefix/usr" MARIADB_PLUGIN_DIR="$libraries/libmariadb3/plugin"
exec "$loader" --library-path "$libraries" "$program" "$@"
