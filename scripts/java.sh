# shellcheck shell=bash
# Building the Java client. Source it after lib.sh, in the repository's root.

java_adapter=clients/java/tests/conformance/adapter

need_java() {
    hash javac mvn 2>/dev/null || need_debian default-jdk-headless maven
}

# One at a time, since they share the build's folders.
maven() {
    (cd clients/java && flock --close pom.xml mvn --batch-mode --no-transfer-progress "$@")
}

build_java_adapter() {
    need_java && maven --quiet --activate-profiles tests --projects tests/conformance --also-make package
}

# archive_java_adapter DRIVER URL: saves the classes that a login loads, so that adapters start faster.
archive_java_adapter() {
    MYLOCK_TEST_ARCHIVE=ArchiveClassesAtExit "$java_adapter" "$1" <<<"1 connect $2 3000 archive" >/dev/null
}
