#!/usr/bin/env bats
# The main job: srun --sharp is granted, told, and cleaned up after.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    lab_up --nodes 8 --set tenant_max_jobs=1 --set tenant_max_jobs.big=3 \
        --set app_resources_default_limit.big=3 --set tenant_max_jobs.free=0
}
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

@test "a job gets a tree on each rail, sharp_hello passes, and the trees come back" {
    run --separate-stderr in_lab srun --sharp=required -N4 sharp_hello
    assert_status 0
    assert_equal "$stderr" 'sharp: granted: 2 streaming trees (sat) on 2 rails'
    assert_equal "$(grep -c '^Test Passed.$' <<<"$output")" 4
    assert_contains "$output" 'holds 2 streaming trees over 4 hosts'
    wait_for 10 holders_are ''
}

@test "every task sees the grant's variables, with one id and one key" {
    run --separate-stderr in_lab srun --sharp -N2 -n4 sh -c 'env | grep -E "^(SHARP|NCCL)" | sort | xargs'
    assert_equal "$(sort -u <<<"$output" | wc -l)" 1
    assert_equal "$(sed -E 's/_ID=lab-[0-9]+-[0-9a-f]{8}/_ID=I/; s/_KEY=[0-9a-f]{32}/_KEY=K/' <<<"${lines[0]}")" \
        "$(printf '%s\n' NCCL_COLLNET_ENABLE=1 NCCL_IGNORE_COLLNET_MISMATCH=1 \
            SHARP_AM_ADDRESS=127.0.0.1:6136 SHARP_COLL_ENABLE_SAT=1 \
            SHARP_GRANT=granted SHARP_GRANT_GROUP=0 SHARP_GRANT_HCAS=mlx5_0:1,mlx5_1:1 SHARP_GRANT_ID=I SHARP_GRANT_KEY=K \
            SHARP_GRANT_TYPE=sat SHARP_SR_QUERY_SOURCE=2 SHARP_USE_USER_QKEY=FALSE | sort | xargs)"
}

@test "llt and rails=N are honoured, and a grant of fewer rails says so" {
    run in_lab srun --sharp=llt,rails=1 -N2 sh -c 'echo $SHARP_GRANT_TYPE $SHARP_GRANT_HCAS $NCCL_COLLNET_ENABLE'
    assert_contains "$output" 'sharp: granted: 1 low-latency tree (llt) on 1 of 2 rails'
    [[ ${lines[1]} =~ ^llt\ mlx5_[01]:1\ 0$ ]]
}

@test "a job that did not ask gets no variable and no message" {
    run -0 in_lab srun -N2 sh -c 'env | grep -E "^(SLURM_)?(SHARP|NCCL)"; true'
    assert_equal "$output" ''
}

@test "a wrong word is refused at submission, with the valid ones" {
    local command before
    before=$(in_lab squeue --noheader --states=all | wc -l)
    for command in 'srun --sharp=fast true' 'sbatch --sharp=rails=0 --wrap true' \
        'salloc --sharp=sat,llt true' 'env SLURM_SHARP=yes srun true'; do
        # shellcheck disable=SC2086
        run ! in_lab $command
        assert_contains "$output" 'valid words: preferred, required, wait, off, sat, llt, rails=N'
    done
    assert_equal "$(in_lab squeue --noheader --states=all | wc -l)" "$before"
}

@test "a tenant's job limit refuses its second job, and no other tenant's" {
    start_job -A a --sharp -w 'n[1-2]'
    run in_lab srun -A a --sharp -w 'n[3-4]' sh -c 'echo "$SHARP_GRANT|$SHARP_GRANT_REASON|$NCCL_COLLNET_ENABLE"'
    assert_status 0
    assert_contains "${lines[0]}" 'sharp: denied: tenant_limit: a holds 1 job (limit 1)'
    [[ ${lines[1]} == 'denied|tenant_limit: a holds 1 job (limit 1)'*'|0' ]]
    in_lab srun -A b --sharp=required -w 'n[3-4]' true
}

@test "a tenant's own limits override the general ones" {
    start_job -A big --sharp -w 'n[1-2]'
    run -1 in_lab srun -A big --sharp=required -w 'n[3-4]' true
    assert_contains "$output" 'tenant_limit: big holds 2 trees'
    start_job -A big --sharp=required,rails=1 -w 'n[3-4]'
    run in_lab sharp_cmd tenants --json
    assert_equal "$(jq -c '.tenants[] | select(.tenant == "big")' <<<"$output" | jq -c '[.jobs, .max_jobs, .trees, .max_trees]')" '[2,3,3,3]'
}

@test "a busy adapter is refused, naming the holder only to its own tenant" {
    local holder
    holder=$(start_job -A free --sharp -w 'n[1-2]')
    run -1 in_lab srun -A free --sharp=required -w 'n[2-3]' true
    assert_contains "$output" "hca_limit: n2 mlx5_0 serves job $holder (limit 1)"
    run -1 in_lab srun -A other --sharp=required -w 'n[2-3]' true
    assert_contains "$output" 'hca_limit: n2 mlx5_0 serves another tenant'
    run -1 in_lab sharp_cmd why 'n[2-3]' --json
    assert_equal "$(jq -c '[.reason, .holder_jobs]' <<<"$output")" "[\"hca_limit\",[\"lab/$holder\"]]"
    run -0 in_lab sharp_cmd why 'n[3-8]'
    assert_contains "$output" 'Would be granted now: 2 sat trees'
    holders_are "$holder"
}

@test "a refused srun that requires SHARP runs nothing, in one line, and is not COMPLETED" {
    run -1 in_lab srun -J refused --sharp=required,rails=3 -N8 echo ran
    assert_equal "${#lines[@]}" 1
    assert_contains "$output" 'sharp: denied: too_few_hcas'
    wait_for 20 job_is "$(in_lab squeue -h -t all -n refused -o %i)" CANCELLED
}

@test "a refused batch job that requires SHARP fails, with the reason in its output" {
    local id
    id=$(submit --sharp=required,rails=3 -N2 --wrap 'echo the script ran')
    wait_for 20 job_is "$id" FAILED
    assert_contains "$(job_output "$id")" 'sharp: denied: too_few_hcas'
    assert_never_prints 'the script ran' job_output "$id"
    assert_contains "$(job_field "$id" admin_comment)" 'sharp={denied: too_few_hcas'
    assert_contains "$(in_lab sharp_cmd why --job "$id")" too_few_hcas
}

@test "back-to-back jobs on the same nodes are all granted" {
    run -0 in_lab sh -c 'for i in $(seq 12); do srun -A a --sharp=required -N8 true || exit; done'
    assert_equal "$(grep -c granted <<<"$output")" 12
}

@test "a repeated prolog and a repeated epilog change nothing" {
    local id before
    id=$(start_job -A a --sharp -w 'n[1-2]')
    before=$(job_json "$id")
    local -a job=(SLURM_CLUSTER_NAME=lab SLURM_JOB_ID="$id" SLURM_JOB_UID="$EUID" SLURM_JOB_ACCOUNT=a
        'SLURM_JOB_NODELIST=n[1-2]' SPANK_SHARP=preferred)
    in_lab env "${job[@]}" sharp_slurm prolog
    assert_equal "$(job_json "$id")" "$before"
    in_lab env "${job[@]}" sharp_slurm epilog
    in_lab env "${job[@]}" sharp_slurm epilog
    wait_for 5 holders_are ''
}

@test "sharp_cmd release takes the trees back, and the key dies with them" {
    local id key grant
    id=$(start_job -A a --sharp -w 'n[1-2]')
    key=$(job_output "$id" | awk '/^started/ { print $3 }')
    grant=$(job_json "$id" | jq -r .grant)
    run -1 in_lab env SHARP_AM_ADDRESS=127.0.0.1 SHARP_GRANT_ID="$grant" SHARP_GRANT_KEY="${key//?/0}" sharp_hello
    assert_contains "$output" 'the key is wrong'
    in_lab sharp_cmd release "$id"
    holders_are ''
    run -1 in_lab env SHARP_AM_ADDRESS=127.0.0.1 SHARP_GRANT_ID="$grant" SHARP_GRANT_KEY="$key" sharp_hello
    assert_contains "$output" 'the grant has ended'
    run -1 in_lab sharp_cmd release "$id"
    assert_contains "$output" "job $id holds nothing"
}

@test "a job's key is in no log, listing or comment" {
    local id key
    id=$(start_job -A a --sharp -w 'n[1-2]')
    key=$(job_output "$id" | awk '/^started/ { print $3 }')
    assert_equal "${#key}" 32
    assert_never_prints "$key" cat "$SHARP_LAB_DIR"/log/*
    assert_never_prints "$key" in_lab sharp_cmd jobs --json
    assert_never_prints "$key" in_lab sharp_cmd history --json
    assert_never_prints "$key" in_lab scontrol show job "$id"
    assert_never_prints "$key" in_lab ps -eo args
}

@test "sharp_hello says why a job has no grant" {
    run -0 in_lab srun -N1 sharp_hello
    assert_contains "$output" 'no tree was checked. The cluster has SHARP'
    run -1 in_lab sharp_hello
    assert_contains "$output" 'was it started with --sharp?'
    in_lab sharp_cmd mode observe
    run in_lab sh -c 'srun -N1 sharp_hello; srun -N2 --sharp sharp_hello'
    in_lab sharp_cmd mode enforce
    assert_contains "$output" 'sharp_am is in mode observe, and grants nothing'
    assert_lacks "$output" 'Test Passed'
    run -1 in_lab srun -N1 --sharp sharp_hello
    assert_contains "$output" 'this job has no grant: denied: too_few_hcas'
}
