# shellcheck shell=bash
# The Python client's tools. Source it after lib.sh, in the repository's root.

# shellcheck disable=SC2154 # lib.sh sets it.
python_tools=$cache/python/bin
# shellcheck disable=SC2034 # For the scripts that source this.
python_drivers=(pymysql mysqldb mysqlconnector) python_adapter=clients/python/tests/adapter.py

# need_python: makes a virtual environment with the drivers, the frameworks and the linters.
need_python() {
    local wanted=clients/python/tests/requirements.txt
    cmp --silent $wanted "$cache/python/requirements.txt" && "$python_tools/python" -c '' && return
    say "installing Python's packages into $cache/python"
    python3 -c 'import ensurepip' 2>/dev/null || need_debian python3-venv || return
    # mysqlclient is compiled, and Django clones a database with mysqldump.
    need_debian gcc libmariadb-dev mariadb-client openssl pkg-config python3-dev &&
        python3 -m venv --clear "$cache/python" &&
        "$python_tools/pip" install --quiet --disable-pip-version-check --requirement $wanted >&2 &&
        cp $wanted "$cache/python"
}

# Installs the client there, so that what is tested is what users get.
build_python() {
    need_python && "$python_tools/pip" install --quiet --disable-pip-version-check \
        --no-deps --no-build-isolation --force-reinstall ./clients/python >&2
}
