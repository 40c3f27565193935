#!/usr/bin/env bash
# usage: run.sh host|gpu FOLDER
# Runs the programs of this folder, built in FOLDER, under $MPIRUN.
set -uo pipefail
programs=$2
scenario=$programs/scenarios
failures=0

# For Open MPI: more ranks than cores, as root, within this machine, and no grace before a job is killed.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none \
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_odls_base_sigkill_timeout=0
export UCX_TLS=self,sm CK_FORK=no

# expect passes|fails PATTERN COMMAND...: the command must end so within its time, and print a line that matches.
expect() {
    local wanted=$1 pattern=$2 output outcome
    output=$(timeout --kill-after=5 "${SECONDS_FOR_A_JOB:-120}" "${@:3}" 2>&1 </dev/null)
    case $? in
    0) outcome=passes ;;
    124) outcome=hangs ;;
    *) outcome=fails ;;
    esac
    if [ "$outcome" = "$wanted" ] && grep -qE -- "$pattern" <<<"$output"; then
        echo "passed: ${*:3}"
    else
        printf 'FAILED: %s\nIt %s; wanted: %s, and prints "%s"\n%s\n' "${*:3}" "$outcome" "$wanted" "$pattern" "$output"
        failures=$((failures + 1))
    fi
}

read -ra mpirun <<<"${MPIRUN:-mpirun} -n"

suite() {
    for ranks in "$@"; do
        for program in test_collectives test_training; do
            NDE_TEST_RANKS=$ranks expect passes "100%: Checks" "${mpirun[@]}" "$ranks" "$programs/$program"
        done
    done
}

host() {
    suite 1 2 3
    expect passes "rank 0 counts 1" env NDE_MPI_LIBRARY=/missing "$scenario" counts
    expect fails "launcher started.*could not be loaded" env NDE_MPI_LIBRARY=/missing "${mpirun[@]}" 2 "$scenario" counts
    expect fails "has no MPI_Initialized" env NDE_MPI_LIBRARY=libm.so.6 PMI_SIZE=2 "$scenario" counts
    expect fails "WORLD_SIZE is 2, but MPI found 1" env WORLD_SIZE=2 OMPI_MCA_ess_singleton_isolated=1 "$scenario" counts
    expect fails "not whole seconds" env NDE_DISTRIBUTED_TIMEOUT=soon PMI_SIZE=2 "$scenario" counts
    expect passes "rank 0 counts 2" "${mpirun[@]}" 2 "$scenario" one_exits_without_waiting
    for level in 0 3; do
        expect passes "rank 0 counts 2" "${mpirun[@]}" 2 "$scenario" hosts_mpi $level
    done
    expect passes "atomic up to allocation [0-9]{2}" "${mpirun[@]}" 2 "$scenario" runs_out_of_memory
    expect fails "rank 2 has exited" "${mpirun[@]}" 3 "$scenario" one_exits_early
    expect fails "giving up" "${mpirun[@]}" 2 "$scenario" one_fails
    expect fails "waited 1 s" env NDE_DISTRIBUTED_TIMEOUT=1 "${mpirun[@]}" 2 "$scenario" one_stalls
    local folder
    folder=$(mktemp -d)
    expect fails "[Ss]ignal 9" "${mpirun[@]}" 2 "$scenario" is_killed_while_saving "$folder/state.safetensors"
    expect passes "step 1 is whole" "$scenario" reads_checkpoint "$folder/state.safetensors"
    expect passes "finalises last" "${mpirun[@]}" 2 "$scenario" one_outlives_the_other "$folder/mark"
    rm -r "$folder"
}

gpu() {
    SECONDS_FOR_A_JOB=600 suite 2
    local job=("${mpirun[@]}" 2 "$scenario" counts_on_gpu)
    expect fails "rank 0: .*NCCL could not be loaded" env NDE_CUDA_NCCL=/missing "${job[@]}"
    expect fails "rank 0: .*rank 1 failed: ncclCommInitRank" env NDE_STANDIN_NCCL_FAILURE=init "${job[@]}"
    expect fails "rank 1: .*ncclAllReduce failed" env NDE_STANDIN_NCCL_FAILURE=transfer "${job[@]}"
    expect passes "rank 0 counts 2" "${mpirun[@]}" 2 "$scenario" one_exits_without_waiting on_gpu
    expect fails "use one GPU" "${job[@]}" and_on_another
}

"$1"
((failures == 0))
