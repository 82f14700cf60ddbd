#!/bin/sh
# Prints what a trial of `true` costs on each Linux back end: the first in a run, the median of the
# ten after it, and the peak memory of the largest process.
# Usage: bench/trials.sh PATH/TO/deputy CHECKOUT...
set -eu

deputy=$(realpath "$1")
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for checkout; do
    for backend in bubblewrap landlock landlock-only; do
        DEPUTY_SANDBOX=$backend env -C "$checkout" time -f %M -o "$work/peak" \
            "$deputy" trial --json --rev HEAD~1 --repeat 11 -- true >"$work/trials" 2>"$work/errors" ||
            { cat "$work/errors" >&2; exit 1; }
        sed 's/.*"seconds":\([0-9.]*\).*/\1/' "$work/trials" >"$work/times"
        median=$(tail -n +2 "$work/times" | sort -n | sed -n '5,6p' | awk '{ sum += $1 } END { print sum / 2 }')
        printf '%-6s %-14s first %7.3f s   later %7.3f s   %3d MiB\n' "$(basename "$checkout")" "$backend" \
            "$(head -n 1 "$work/times")" "$median" "$(($(cat "$work/peak") / 1024))"
    done
done
