# shellcheck shell=bash
# Planting a bug in a copy of the tree. Source it after lib.sh.
#
# A bug is a script that calls `replace` to make it, and `hunt` to say what must catch it.

# plants_in FOLDER: the names of its bugs.
plants_in() {
    basename --multiple --suffix .sh "$1"/*.sh
}

# plant FOLDER NAME COPY: makes COPY a fresh copy of the tree with that bug, and sets $hunt_arguments.
plant() {
    local script=$1/$2.sh tree=$3
    [[ -f $script ]] || die "\"$2\" is no bug to plant; choose from $(plants_in "$1" | xargs)"
    # The copies get new times, so cargo never takes an earlier bug's build for this one's.
    find . -mindepth 1 -maxdepth 1 ! -name target ! -name .git -exec cp -r -t "$tree" {} +
    # shellcheck source=/dev/null
    source "$script"
}

# replace FILE OLD NEW: changes the one place in the copy where FILE says OLD.
replace() {
    local text
    text=$(<"$tree/$1")
    [[ $text == *"$2"* && $text != *"$2"*"$2"* ]] ||
        die "$script no longer applies: $1 must have \"$2\" exactly once; bring it up to date"
    printf '%s\n' "${text/"$2"/"$3"}" >"$tree/$1"
}

# hunt ARGUMENT...: the arguments of the run that must catch the bug.
hunt() {
    # shellcheck disable=SC2034 # The caller of `plant` reads it.
    hunt_arguments=("$@")
}
