#!/bin/sh
# Runs a test command with every runner that it may start set to report each test.
# Settings go through the environment, so that they reach a runner behind any wrapper.

deputy=${0%/*}
unset DEPUTY_IN_TEST

# Only installed programs get a shim, so that a wrapper's `command -v` still tells the truth.
for deputy_shim in "$deputy"/shims/*; do
    if command -v "${deputy_shim##*/}" >/dev/null 2>&1; then PATH=$deputy_shim:$PATH; fi
done

export PYTHONPATH="$deputy/python${PYTHONPATH:+:$PYTHONPATH}"
export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require \"$deputy/node/preload.cjs\""
# For a pytest that the plugin cannot reach: name every test in the log. The plugin undoes this.
export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:+$PYTEST_ADDOPTS }-rpxXfE"
# The same for a go that comes before its shim on the PATH.
export GOFLAGS="${GOFLAGS:+$GOFLAGS }-test.v -test.count=1"

# A program that is given by its path is not looked up on the PATH.
case $1 in
    */cargo | */go | */gradle | */gradlew) set -- /bin/sh "$deputy/shim.sh" "$@" ;;
esac

deputy_jvm=
for deputy_build in pom.xml */pom.xml build.gradle* */build.gradle* settings.gradle*; do
    if [ -f "$deputy_build" ]; then deputy_jvm=yes; fi
done
[ -n "$deputy_jvm" ] || exec "$@"

# Maven and Gradle write their reports inside the tree, which is gone after the trial.
reports() {
    find . \( -name .git -o -name node_modules -o -name src \) -prune -o -type f -name 'TEST-*.xml' "$@"
}

# Without its old reports Gradle cannot call a test task up to date.
reports -path '*/build/test-results/*' -exec rm -f {} +
export GRADLE_OPTS="${GRADLE_OPTS:+$GRADLE_OPTS }-Dorg.gradle.caching=false -Dorg.gradle.continue=true"
export MAVEN_ARGS="${MAVEN_ARGS:+$MAVEN_ARGS }--fail-at-end"
if [ -f "$deputy/only/maven" ]; then
    MAVEN_OPTS="${MAVEN_OPTS:+$MAVEN_OPTS }-Dtest=$(cat "$deputy/only/maven")"
    export MAVEN_OPTS="$MAVEN_OPTS -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
fi

"$@"
deputy_status=$?

set -- "$deputy"/reports/*.gradle
reports -newer "$0" -print | {
    count=0
    while IFS= read -r report; do
        case $report in
            */surefire-reports/*) [ ! -f "$deputy/only/maven" ] || : >"$deputy/narrowed" ;;
            */failsafe-reports/*) ;;
            # Where the hook for Gradle was loaded, it has recorded these under better names.
            */test-results/*) [ ! -f "$1" ] || continue ;;
            *) continue ;;
        esac
        count=$((count + 1))
        cp "$report" "$deputy/reports/$count.xml"
    done
}
exit "$deputy_status"
