#!/usr/bin/env bats
# Collectives under Slurm, through two sharp_an processes, each with the switches of one rail.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load soft_helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 5 --rails 2 --hosts-per-leaf 8 --switch quantum2 >fabric
    sharp_cmd plan --topology fabric --json <<<'{"op":"reserve","job":"1","tenant":"a","type":"sat","hosts":"n[1-5]"}' |
        jq -r '.trees[] | "\(.root) 127.0.0.1:\(6137 + .rail)"' >map
    lab_up --topology fabric --hosts 'n[1-5]' --an-count 2 --set soft_an_map_file=map \
        --set soft_an_timeout_ms=20000
}

teardown() { end_all_jobs; }
teardown_file() { lab_down; }

total_is() { in_lab sharp_cmd status --json | json_is "[.sharp_an[].$1] | add == $2"; }

@test "ranks on a host share its connections, and go on while sharp_am restarts" {
    start_soak -N3 -n6
    wait_for 10 soak_says 6 'with 2 on its host'
    wait_for 10 total_is connections 6
    sharp_lab kill sharp_am
    soak_goes_on
    sharp_lab start sharp_am
    wait_for 10 total_is connections 6
    end_soak 6 0
    wait_for 10 total_is connections 0
}

@test "when a rail's nodes die, the sums go on over the other rail" {
    start_soak -N3 -n5
    sharp_lab kill sharp_an2
    soak_goes_on
    sharp_lab start sharp_an2
    end_soak 5 1
}

@test "the same when they fall silent" {
    start_soak -N3
    sharp_lab kill --signal STOP sharp_an
    soak_goes_on
    sharp_lab kill --signal CONT sharp_an
    end_soak 3 1
}

@test "when a rank dies all get an error, its groups are freed, and the next step has the grant" {
    local job rank
    job=$(start_job --sharp -N2 -n4)
    for rank in 2 3; do # one of them leads its host
        SOAK=$BATS_TEST_TMPDIR/soak$rank
        start_soak --jobid="$job" --overlap --kill-on-bad-exit=0 --wait=0 -N2 -n4
        wait_for 10 soak_says 4 'runs as'
        in_lab kill -KILL "$(awk -v rank=$rank '/runs as/ && $2 == rank { print $7 }' "$SOAK")"
        wait_for 10 soak_says 3 '^error: '
        wait_for 10 total_is groups 0
    done
    in_lab srun --sharp --jobid="$job" --overlap -N2 -n4 sharp_hello
}

@test "two tenants run at once, and one's key opens nothing of the other's" {
    SOAK=$BATS_TEST_TMPDIR/a start_soak -A a -w 'n[1-2]'
    SOAK=$BATS_TEST_TMPDIR/b start_soak -A b -w 'n[3-4]'
    local a b theirs
    read -r a b <<<"$(holders)"
    theirs=$(in_lab srun --sharp --jobid="$a" --overlap -N1 printenv SHARP_GRANT_ID)
    run ! in_lab srun --sharp --jobid="$b" --overlap -N1 env SHARP_GRANT_ID="$theirs" SLURMD_NODENAME=n1 sharp_hello
    assert_contains "$output" 'the key is wrong'
    in_lab sharp_cmd status --json | json_is '.key_violations | map([.source, .wrong_job_keys]) == [["127.0.0.1", 1]]'
    SOAK=$BATS_TEST_TMPDIR/a end_soak 2 0
    SOAK=$BATS_TEST_TMPDIR/b soak_goes_on
    SOAK=$BATS_TEST_TMPDIR/b end_soak 2 0
}

@test "a step may use some of the hosts, and each block of groups=N is a group of its own" {
    run -0 in_lab salloc --sharp=required,groups=2 -N4 -n8 sh -c 'srun sharp_hello -v 3 && srun -N3 -n3 sharp_hello'
    assert_equal "$(grep -c 'an allreduce of 4 ranks' <<<"$output")" 8
    assert_contains "$output" 'an allreduce of 2 ranks'
    run -0 in_lab salloc --sharp=required,llt -N5 srun -N3 -n3 sharp_hello
    assert_contains "$output" 'an allreduce of 3 ranks'
}

@test "sharp_benchmark times and checks every collective" {
    run -0 in_lab salloc --sharp=required -N3 sh -ec '
        for name in allreduce reduce broadcast reduce_scatter allgather barrier; do
            srun sharp_benchmark -c $name -m 128K:256K -i 2
        done'
    assert_equal "$(grep -cE '^(131072|262144|0) +([0-9]+\.[0-9]{2} +){4}2$' <<<"$output")" 11
}

# build_with_mpi PROGRAM LIBRARY_DIRECTORY LINKER_ARGUMENT...
build_with_mpi() {
    command -v mpicc >/dev/null || skip "Open MPI is not installed"
    [[ $(in_lab srun --mpi=list 2>&1) == *pmix* ]] || skip "this Slurm has no PMIx"
    mpicc -O1 -I"$SOURCE_DIR" -o "$1" "$SOURCE_DIR/tests/unit/soft/$1.c" -L"$2" -Wl,-rpath,"$2" "${@:3}"
    # Open MPI 4.1's AVX loops saturate 8- and 16-bit sums, where its plain ones wrap as ours do.
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_op=^avx \
        OMPI_MCA_mpi_yield_when_idle=1
}

@test "results equal Open MPI's for every type and operation" {
    build_with_mpi against_mpi "$BUILD_DIR/prefix/lib" -lslurm-sharp -lm
    run -0 in_lab srun --sharp=required --mpi=pmix -N3 -n5 ./against_mpi
    assert_contains "$output" '264 results of 5 ranks agree'
    run -0 in_lab srun --sharp=required,llt --mpi=pmix -N3 ./against_mpi
    assert_contains "$output" '264 results of 3 ranks agree'
}

@test "libsharp_coll serves a caller like UCC, and never passes off a failure as a result" {
    build_with_mpi as_ucc_does "$BUILD_DIR/prefix/lib/slurm-sharp/sharp/lib" -lsharp_coll
    run -0 in_lab srun --sharp=required --mpi=pmix -N4 -n5 ./as_ucc_does
    assert_equal "$(grep -c 'all right' <<<"$output")" 5
    run -0 in_lab srun --mpi=pmix -N2 ./as_ucc_does
    assert_contains "$output" 'no SHARP: this job has no grant'
    ulimit -c 0
    run ! in_lab srun --sharp=required --mpi=pmix -N4 ./as_ucc_does disagree
    assert_contains "$output" 'libsharp_coll: a collective has failed: the ranks called different'
}
