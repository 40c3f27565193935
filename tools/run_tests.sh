#!/usr/bin/env bash
# usage: run_tests.sh JOBS SECONDS PROGRAM...
# Runs test programs side by side, and stops those that are left after SECONDS in all.
# Each one's output is kept in PROGRAM.log, and printed in one piece when it ends.
# TEST_EMULATOR is a command to put before each.
set -uo pipefail

run_one() {
    local program=$1 left=$((deadline - $(date +%s))) status=124 verdict
    : >"$program.log"
    if ((left > 0)); then
        # Check passes a TERM on to its whole process group, so it gets one of its own, and we forward interrupts.
        timeout --kill-after=5 "$left" ${TEST_EMULATOR:-} "$program" >"$program.log" 2>&1 &
        trap 'kill $!' INT TERM
        wait $!
        status=$?
    fi
    case $status in
    0) verdict=passed ;;
    124) verdict="FAILED (out of time)" ;;
    *) verdict="FAILED (exit status $status)" ;;
    esac
    printf '%s\n' "$(echo "$verdict: $program ($SECONDS s)" && sed '/^Running suite/d; s/^/    /' "$program.log")"
    ((status == 0))
}

deadline=$(($(date +%s) + $2))
export deadline
export -f run_one
printf '%s\0' "${@:3}" | xargs -0 -n 1 -P "$1" bash -c 'run_one "$1"' run_one || {
    echo "Some test programs FAILED."
    exit 1
}
