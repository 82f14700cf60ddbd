#!/bin/sh
# Stands in for a program on the PATH, and adds the options that no variable can set.
# Run under its own name, it takes the path of the program as its first argument.

case $0 in
    */shim.sh) deputy=${0%/*} deputy_program=$1; shift ;;
    *) deputy=${0%/shims/*} deputy_program=${0##*/} ;;
esac

# With this shim off the PATH the real program is next, and tests that start it are left alone.
deputy_shim=$deputy/shims/${deputy_program##*/}
case :$PATH in
    *:"$deputy_shim":*) PATH=${PATH%%"$deputy_shim":*}${PATH#*"$deputy_shim":} ;;
esac
[ -z "${DEPUTY_IN_TEST-}" ] || exec "$deputy_program" "$@"

# Runs the program, and copies its output to a report: the log is bounded, and a wrapper may
# send the output elsewhere.
record() {
    pipe=$deputy/pipe.$$
    report=$deputy/reports/$$.${deputy_program##*/}
    export DEPUTY_IN_TEST=1
    mkfifo "$pipe" 2>/dev/null || exec "$deputy_program" "$@"
    tee -a "$report" <"$pipe" &
    copier=$!
    case " $* " in
        *" -json "*) "$deputy_program" "$@" >"$pipe" ;;
        *) "$deputy_program" "$@" >"$pipe" 2>&1 ;;
    esac
    status=$?
    # A daemon that a test left behind would hold the pipe open for ever.
    (sleep 2 && kill "$copier") >/dev/null 2>&1 &
    watchdog=$!
    wait "$copier" 2>/dev/null
    kill "$watchdog" 2>/dev/null
    rm -f "$pipe"
    exit "$status"
}

# Succeeds if the runner has a filter, which the caller then applies.
narrowing() {
    [ -f "$deputy/only/$1" ] && : >"$deputy/narrowed"
}

run_cargo() {
    # `phase` is where an argument stands: before the subcommand, after it, or after `--`.
    phase=cargo runner= previous= filtered= keep_going=--no-fail-fast
    for argument; do
        case $phase:$previous:$argument in
            *:--no-run | *:--list | *:--help | *:-h | *:--message-format*) return ;;
            *:--no-fail-fast | *:--fail-fast | *:--max-fail*) keep_going= ;;
            cargo:*:test | cargo:*:t) phase=options runner=cargo ;;
            cargo:nextest:run | cargo:nextest:r) phase=options runner=nextest ;;
            cargo:*:nextest | cargo:*:[-+]* | cargo:--color:* | cargo:--config:*) ;;
            cargo:*) return ;;
            *:--) phase=binary ;;
            *:-E | *:--filter* | *:--exact) filtered=yes ;;
            *:--all-targets | *:--benches) [ ! -d benches ] || filtered=yes ;;
            *:-[pjFPZ]:* | *:--package:* | *:--exclude:* | *:--features:* | *:--test:* | *:--bin:*) ;;
            *:--target:* | *:--target-dir:* | *:--profile:* | *:--manifest-path:* | *:--jobs:*) ;;
            *:--test-threads:* | *:--skip:* | *:--color:* | *:--config:* | *:--retries:*) ;;
            *) case $argument in -*) ;; *) filtered=yes ;; esac ;;
        esac
        previous=$argument
    done
    [ -n "$runner" ] || return
    # A second filter would add tests to the command's own choice.
    if [ -n "$filtered" ] || ! narrowing "$runner"; then filtered=yes; fi

    placed=
    for argument; do
        shift
        case $placed:$argument in
            *:-q | *:--quiet | *:--format=terse) ;;
            :test | :t | :run | :r)
                placed=yes
                set -- "$@" "$argument" $keep_going
                if [ "$runner:$filtered" = nextest: ]; then
                    export NEXTEST_NO_TESTS=pass
                    set -- "$@" -E "$(cat "$deputy/only/nextest")"
                fi ;;
            *) set -- "$@" "$argument" ;;
        esac
    done
    if [ "$runner:$filtered" = cargo: ]; then
        [ "$phase" = binary ] || set -- "$@" --
        while IFS= read -r argument; do set -- "$@" "$argument"; done <"$deputy/only/cargo"
    fi
    export CARGO_TERM_QUIET=false NEXTEST_STATUS_LEVEL=skip
    record "$@"
}

run_go() {
    [ "${1-}" = test ] || return
    shift
    case " $* " in
        *" -"[cC]" "* | *" -list"* | *" -h "*) exec "$deputy_program" test "$@" ;;
        *" -run"* | *" --run"* | *" -test.run"*) ;;
        *) if narrowing go; then set -- -run "$(cat "$deputy/only/go")" "$@"; fi ;;
    esac
    # A cached pass is no rerun. The command's own -count comes later, and so wins.
    record test -v -count=1 "$@"
}

# A makefile that is written by hand seldom lists every header that a source includes, so make
# would take the checkout's object files for this tree's.
age_objects() {
    makefile=$(cat GNUmakefile makefile Makefile 2>/dev/null)
    case $makefile in
        *-MM* | *-MD* | *DEPDIR* | *CMAKE_*) ;;
        *.o* | *.c*)
            mkdir "$deputy/aged" 2>/dev/null || return
            git ls-files -z -- ':/*.c' ':/*.cc' ':/*.cpp' ':/*.cxx' 2>/dev/null | xargs -0 touch -c 2>/dev/null ;;
    esac
}

case ${deputy_program##*/} in
    make) age_objects ;;
    cargo) run_cargo "$@" ;;
    go)
        GOFLAGS=${GOFLAGS%-test.v -test.count=1}
        run_go "$@" ;;
    gradle*) set -- --init-script "$deputy/init.gradle" --continue "$@" ;;
    *)
        # Wrappers often set PYTHONPATH afresh.
        case :${PYTHONPATH-}: in
            *:"$deputy/python":*) ;;
            *) export PYTHONPATH="$deputy/python${PYTHONPATH:+:$PYTHONPATH}" ;;
        esac ;;
esac
exec "$deputy_program" "$@"
