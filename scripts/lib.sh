# shellcheck shell=bash
# What the scripts share: installing what is missing. Source it; it defines functions and $cache.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mylock

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
    say "$@"
    exit 1
}

# need_debian PACKAGE...: installs those that are missing. Fails, saying which, if it cannot.
need_debian() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
        say "Debian packages are missing; as root, run: apt-get install ${missing[*]}"
        return 1
    fi
    say "installing ${missing[*]}"
    apt-get update -qq >&2 &&
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# use_system_openssl: saves the minutes that building OpenSSL takes, where its headers can be had.
use_system_openssl() {
    if need_debian libssl-dev pkg-config; then
        export OPENSSL_NO_VENDOR=${OPENSSL_NO_VENDOR:-1}
    fi
}

# need_mysql VERSION: installs that MySQL (9, 8.4 or 8.0.28) from conda-forge into $cache/mysql-VERSION.
need_mysql() {
    local prefix=$cache/mysql-$1
    [[ -x $prefix/bin/mysqld && -x $prefix/bin/mysql ]] && return 0
    if ! command -v micromamba >/dev/null; then
        say "MySQL $1 comes from conda-forge, and micromamba is not installed"
        return 1
    fi
    say "installing MySQL $1 into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "mysql-server=$1" "mysql-client=$1" >&2
}

# unpack_debian SUITE FOLDER PACKAGE...: unpacks packages of another Debian release, from this
# machine's mirror. Apt checks their signatures, and keeps its state apart from the system's.
unpack_debian() (
    keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    # shellcheck disable=SC2016 # These are apt's variables.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" 'Component: main' | grep '/debian/$' | sed -n 1p)
    [[ -n $mirror && -e $keyring ]] || die "Debian $1 comes from a Debian mirror, and apt has none among its sources"
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    mkdir -p "$state/lists/partial" "$2" && cd "$state" || exit
    echo "deb [signed-by=$keyring target=Packages] $mirror $1 main" >sources.list
    # The system's hooks would refresh, or clean, the system's own caches.
    printf '#clear %s;\n' APT::Update::{Pre-Invoke,Post-Invoke,Post-Invoke-Success} >apt.conf
    apt=(apt-get -qq --config-file apt.conf -o "Dir::State=$state" -o "Dir::Cache=$state"
        -o Dir::State::status=/dev/null -o "Dir::Etc::SourceList=$state/sources.list"
        -o Dir::Etc::SourceParts=/dev/null -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update --error-on=any >&2 && "${apt[@]}" download "${@:3}" >&2 || exit
    for package in *.deb; do
        dpkg-deb --extract "$package" "$2" || exit
    done
)

# need_mariadb11: installs Debian 13's MariaDB 11.8 into $cache/mariadb-11.8, with its own C library.
need_mariadb11() {
    local prefix=$cache/mariadb-11.8 program
    [[ -x $prefix/bin/mariadbd ]] && return 0
    say "installing MariaDB 11.8 into $prefix"
    unpack_debian trixie "$prefix" mariadb-{server,server-core,client,client-core} \
        libaio1t64 libc6 libcap2 libcrypt1 libedit2 libbsd0 libmd0 libgcc-s1 libmariadb3 libncurses6 libnuma1 \
        libpcre2-8-0 libssl3t64 libstdc++6 libsystemd0 libtinfo6 liburing2 libzstd1 zlib1g || return
    # The layout that mariadb-install-db expects.
    mkdir -p "$prefix/bin" && ln -sfn bin "$prefix/sbin" && ln -sf usr/{lib,share} "$prefix" || return
    # The server goes last, as the mark of a finished installation.
    for program in my_print_defaults resolveip mysqldump mariadb{,-admin,-dump,-install-db} mariadbd; do
        install "$(dirname "${BASH_SOURCE[0]}")/unpacked-mariadb.sh" "$prefix/bin/$program" || return
    done
}

# need_promtool: unpacks it into $cache/promtool. To install its package would start a Prometheus server.
need_promtool() (
    [[ -x $cache/promtool/promtool ]] && exit 0
    say "installing promtool into $cache/promtool"
    tree=$(mktemp -d)
    trap 'rm -rf "$tree"' EXIT
    unpack_debian bookworm "$tree" prometheus && install -D -t "$cache/promtool" "$tree/usr/bin/promtool"
)

# need_stores STORE...: installs the server of each, unless MYLOCK_TEST_<STORE>_SERVER names one.
need_stores() {
    local store own
    for store; do
        own=MYLOCK_TEST_${store^^}_SERVER
        case $store in
        mysql9) [[ -v $own ]] || need_mysql 9 ;;
        mysql84) [[ -v $own ]] || need_mysql 8.4 ;;
        mysql80) [[ -v $own ]] || need_mysql 8.0.28 ;;
        maria11) [[ -v $own ]] || need_mariadb11 ;;
        mariadb) [[ -v $own ]] || need_debian mariadb-server mariadb-client ;;
        sqlite) ;;
        *) die "\"$store\" is not a store; choose from mysql9, mysql84, mysql80, maria11, mariadb, sqlite" ;;
        esac || die "no $store server. Set $own to the path of your own mysqld," \
            "or name the stores to test, as in MYLOCK_TEST_STORES=mariadb,sqlite"
    done
}

# need_galera: installs Galera, and what its state transfers run.
need_galera() {
    need_debian galera-4 rsync lsof iproute2
}

# need_clusters: installs what the cluster topologies need beyond their servers.
need_clusters() {
    need_galera && need_debian haproxy
}

# need_release: builds the release that the upgrade tests start from into $cache/release-COMMIT:
# its command, and a program on its library. Run it in the repository's root.
need_release() (
    commit=45994cf
    prefix=$cache/release-$commit
    program=crates/mylock-cli/tests/released/library_user.rs
    cmp --silent "$program" "$prefix/library_user.rs" && exit 0
    git cat-file -e "$commit^{commit}" 2>/dev/null ||
        die "the release is built from commit $commit, which is not here; in a shallow clone, run: git fetch --unshallow"
    say "building the release $commit into $prefix"
    tree=$(mktemp -d)
    trap 'rm -rf "$tree"' EXIT
    # The dependencies are shared with this tree's build. Cargo tells a workspace's own crates apart
    # only by their relative paths, so under crates/ it would mistake the release's for today's.
    git archive "$commit" | tar -x -C "$tree" &&
        cp "$program" "$tree/crates/mylock/examples" &&
        mv "$tree/crates" "$tree/released" &&
        sed -i 's|"crates/|"released/|' "$tree/Cargo.toml" &&
        CARGO_BUILD_BUILD_DIR=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}") \
            cargo build --locked --manifest-path "$tree/Cargo.toml" --target-dir "$tree/target" \
            --workspace --features mylock/sqlite,mylock/sqlx-0_9 --bin mylock --example library_user &&
        # The source goes last, as the mark of a finished build.
        install -D -t "$prefix" "$tree"/target/debug/{mylock,examples/library_user} "$program"
)
