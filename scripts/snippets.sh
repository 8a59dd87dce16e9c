# shellcheck shell=bash
# What the tests of the Node and Go programs in docs/sql.md need. Source it after lib.sh.

# need_snippets: makes $cache/snippets an npm project and a Go module, with the drivers and Prettier.
need_snippets() (
    # The date pins the packages' own dependencies.
    from_npm=(--before=2026-12-30 mysql2@3.27.0 prettier@3.10.3)
    # Old enough for Debian 12's Go.
    from_go=github.com/go-sql-driver/mysql@v1.7.1
    hash node 2>/dev/null || need_debian nodejs || exit
    hash npm 2>/dev/null || need_debian npm || exit
    hash go gofmt 2>/dev/null || need_debian golang-go || exit
    # shellcheck disable=SC2154 # lib.sh sets it.
    prefix=$cache/snippets
    export CGO_ENABLED=0
    mkdir -p "$prefix" && cd "$prefix" || exit
    if [[ $(cat installed 2>/dev/null) != "${from_npm[*]} $from_go" ]]; then
        say "installing the Node and Go drivers into $prefix"
        rm -rf node_modules package.json package-lock.json go.mod go.sum
        npm install --prefix . --loglevel=error --no-audit --no-fund --ignore-scripts --save-exact "${from_npm[@]}" >&2 &&
            go mod init snippets && go get "$from_go" &&
            echo "${from_npm[*]} $from_go" >installed || exit
    fi
    # Fills Go's build cache now, since doing so would starve the tests that run meanwhile.
    go build "${from_go%@*}" && go vet "${from_go%@*}"
)
