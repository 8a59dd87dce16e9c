# shellcheck shell=bash
# The shared test servers. Source it after lib.sh; they end with the script that started them.

all_stores=(mysql9 mysql84 mysql80 maria11 mariadb sqlite)
IFS=', ' read -ra stores <<<"${MYLOCK_TEST_STORES:-${all_stores[*]}}"
scratch=$(mktemp -d)
servers=

clean_up() {
    [[ -z $servers ]] || kill "$servers" 2>/dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT

# start_servers PROGRAM ENV_FILE: returns once the servers are up and the file says where.
start_servers() {
    rm -f "$2"
    "$1" "$2" "${stores[@]}" &
    servers=$!
    until [[ -e $2 ]]; do
        kill -0 "$servers" 2>/dev/null || die "the servers did not start"
        sleep 0.2
    done
}

# choose_skips: sets $skips to the options that leave out the tests on other stores.
choose_skips() {
    local store
    skips=()
    for store in "${all_stores[@]}"; do
        if [[ " ${stores[*]} " != *" $store "* ]]; then
            say "leaving out the tests on $store, which MYLOCK_TEST_STORES does not name"
            skips+=(--skip "::$store")
        fi
    done
}
