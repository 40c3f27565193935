#!/usr/bin/env bash
# usage: gpu_check.sh BUILD PROGRAM...
# Runs the test programs and the benchmark on the GPU, and writes one report as it goes. See docs/cuda.md.
# GPU_CHECK_LIBRARIES is a folder of libraries for the programs alone: they might break the machine's Python.
set -uo pipefail

build=$1
shift
report=${GPU_CHECK_REPORT:-$build/gpu-report.txt}
python=${PYTHON:-python3}

# Between them these reach every primitive, DLPack and NVRTC. A new capability adds its own.
first_programs='/(test_rows|test_complex|test_primitives|test_scatter|test_norm_paths|test_layers|test_optimizers|test_fft|test_decompositions|test_handover|test_compiling)$'
headline_rows='^(add_large|chain_large|sum_large|matmul_4096|queue_add)$'
# It takes all of the card's memory, which would fail any other.
lone_program='/test_exhaustion$'

# Each stage must end by this many seconds from the start. GPU_CHECK_SLACK adds to each, for a machine with few cores.
slack=${GPU_CHECK_SLACK:-0}
first_tests_end=35 headlines_end=60 tests_end=240 retries_end=270 lone_end=285 benchmark_end=470

failed=()

left_until() {
    local left=$(($1 + slack - SECONDS))
    echo $((left > 1 ? left : 1))
}

stage() {
    echo "== $1 (at $SECONDS s)"
}

with_libraries() {
    LD_LIBRARY_PATH=${GPU_CHECK_LIBRARIES:+$GPU_CHECK_LIBRARIES${LD_LIBRARY_PATH:+:}}${LD_LIBRARY_PATH:-} "$@"
}

# usage: run_programs END PROGRAM...
run_programs() {
    (($# > 1)) || return 0
    with_libraries tools/run_tests.sh "$(nproc)" "$(left_until "$1")" "${@:2}"
}

# usage: run_benchmark END COMMAND...
run_benchmark() {
    timeout --foreground --kill-after=5 "$(left_until "$1")" "${@:2}" && return
    echo "FAILED (exit status $?; 124 means out of time): ${*:2}"
    return 1
}

benchmark_alone() {
    with_libraries run_benchmark "$1" "$build/bench/bench" --device cuda ${NDE_TEST_STAND_IN:+--check-only} "${@:2}"
}

benchmark_everything() {
    if [[ -n ${NDE_TEST_STAND_IN:-} ]] ||
        ! timeout 30 "$python" -c 'import numpy, threadpoolctl, torch; assert torch.cuda.is_available()' 2>/dev/null; then
        echo "There is no PyTorch column: that needs a GPU, and $python with PyTorch, NumPy and threadpoolctl."
        benchmark_alone $benchmark_end
        return
    fi
    local program=$build/bench/bench-with-libraries
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$(with_libraries printenv LD_LIBRARY_PATH)" \
        "$build/bench/bench" >"$program"
    chmod +x "$program"
    run_benchmark $benchmark_end "$python" -u -B bench/compare.py --program "$program" --device cuda
}

# A crash, or a fault that ruins the context, takes a program's later tests with it.
retry_apart() {
    local program broken=()
    for program; do
        grep -qs 'Failures: 0, Errors: 0' "$program.log" || broken+=("$program")
    done
    ((${#broken[@]})) || return 0
    stage "The programs that failed, with a process for each test"
    CK_FORK=yes run_programs $retries_end "${broken[@]}"
}

check() {
    local first=() rest=() alone=() program devices
    for program; do
        if [[ $program =~ $first_programs ]]; then first+=("$program")
        elif [[ $program =~ $lone_program ]]; then alone+=("$program")
        else rest+=("$program")
        fi
    done
    if [[ -n ${NDE_TEST_STAND_IN:-} ]]; then
        echo "A REHEARSAL on the stand-in driver: no GPU is used, and nothing is timed."
    else
        export NDE_CACHE_DIR
        NDE_CACHE_DIR=$(realpath "$build")/gpu-kernels
    fi
    export NDE_TEST_DEVICE=cuda CK_FORK=no

    stage Devices
    devices=$(with_libraries "$build/nde" devices)
    echo "$devices"
    sed -n 1p /proc/driver/nvidia/version 2>/dev/null
    [[ $devices == *"  kernels: "* ]] || return

    stage "Every primitive, and DLPack"
    run_programs $first_tests_end "${first[@]}" || failed+=("the first tests")
    stage "The headline rows"
    benchmark_alone $headlines_end --rounds 3 "$headline_rows" || failed+=("the headline rows")
    stage "The other tests"
    run_programs $tests_end "${rest[@]}" || failed+=("the other tests")
    retry_apart "${first[@]}" "${rest[@]}"
    run_programs $lone_end "${alone[@]}" || failed+=("a full card")
    stage Benchmark
    benchmark_everything || failed+=("the benchmark")
    stage Done
    ((${#failed[@]} == 0)) || { printf 'FAILED: %s\n' "${failed[@]}"; return 1; }
}

if check "$@" 2>&1 | tee "$report"; then verdict=passed; else verdict=FAILED; fi
echo "== ${NDE_TEST_STAND_IN:+The rehearsal of }gpu-check $verdict; the report is $report" | tee -a "$report"
[[ $verdict == passed ]]
