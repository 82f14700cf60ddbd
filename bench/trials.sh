#!/bin/sh
# Prints what a trial of `true` costs on each Linux back end: the first in a run, and the median of
# the ten after it. Usage: bench/trials.sh PATH/TO/deputy
set -eu

deputy=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# project NAME FOLDERS FILES IGNORED_FOLDERS: two commits that differ in one file.
project() {
    git init -q -b main "$work/$1"
    cd "$work/$1"
    echo build/ >.gitignore
    for n in $(seq "$2"); do
        mkdir -p "src/$n"
        seq "$3" | split -l 1 - "src/$n/"
    done
    for n in $(seq "$4"); do
        mkdir -p "build/$n"
        head -c 5370000 /dev/zero | split -b 53700 - "build/$n/"
    done
    for message in first second; do
        echo "$message" >changed
        git add -A
        git -c user.name=bench -c user.email=bench@localhost -c gc.auto=0 commit -qm "$message"
    done
    sync
}

measure() {
    for backend in bubblewrap landlock landlock-only; do
        DEPUTY_SANDBOX=$backend "$deputy" trial --json --rev HEAD~1 --repeat 11 -- true 2>/dev/null |
            sed 's/.*"seconds":\([0-9.]*\).*/\1/' >"$work/times"
        median=$(tail -n +2 "$work/times" | sort -n | sed -n 6p)
        printf '%-6s %-14s first %7.3f s   later %7.3f s\n' "$1" "$backend" "$(head -n 1 "$work/times")" "$median"
    done
}

project small 10 10 1
measure small
project large 1000 100 200
measure large
