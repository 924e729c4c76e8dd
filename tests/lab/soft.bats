#!/usr/bin/env bats
# sanitizers: long
# Driver soft: restarts, silent nodes, capacity and keys.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load soft_helpers

teardown() { lab_down; }

status_is() { in_lab sharp_cmd status --json | json_is "$1"; }
parts_are() { status_is "[.sharp_an[].tree_parts] | add == $1"; }
parts_of() { job_json "$1" | jq '[.trees[] | (.links | length) + 1] | add'; }
hello_in() { in_lab srun --sharp --jobid="$1" --overlap sharp_hello; }
log_has() { grep -q "$2" "$SHARP_LAB_DIR/log/$1.out"; }

# Has sharp_an read these lines in place of its keys.
give_keys() {
    local before
    before=$(grep -c 'read the settings again' log/sharp_an.out || true)
    sed -i '/am_key/d' etc/sharp_an.cfg
    printf '%s\n' "$@" >>etc/sharp_an.cfg
    sharp_lab kill --signal HUP sharp_an
    wait_for 10 bash -c '(($(grep -c "read the settings again" log/sharp_an.out) > $0))' "$before"
}

# The spine in sharp_an2, or with two spines the first, and the rest in sharp_an.
lab_with_a_spine_apart() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 4 --rails 2 --hosts-per-leaf 2 --switch quantum2 >fabric
    local root
    root=$(sharp_cmd plan --topology fabric --json <<<'{"op":"reserve","job":"1","tenant":"a","type":"sat","hosts":"n[1-4]"}' |
        jq -r '.trees[0].root')
    sed -n 's/^switchguid=\(0x[0-9a-f]*\).*/\1/p' fabric | while read -r guid; do
        echo "$guid 127.0.0.1:$((6137 + (guid == root)))"
    done >map
    lab_up --topology fabric --hosts 'n[1-4]' --an-count 2 --set soft_an_map_file=map \
        --set soft_an_timeout_ms=600 "$@"
}

@test "a grant is in the nodes until it ends, and after either side restarts they agree again" {
    lab_up --set soft_an_timeout_ms=600
    local job orphan
    job=$(start_job --sharp -w 'n[2-3]') orphan=$(start_job --sharp -w n1,n4)
    wait_for 10 parts_are $(($(parts_of "$job") + $(parts_of "$orphan")))

    sharp_lab kill sharp_an
    wait_for 10 status_is '.sharp_an[0].state == "silent"'
    sharp_lab start sharp_an
    run -0 hello_in "$job"
    assert_contains "$output" 'an allreduce of 2 ranks gave the right sums on every rail'

    # The node misses a release: the daemon does not wait for it, and sweeps when it is back.
    sharp_lab kill --signal STOP sharp_an
    wait_for 10 status_is '.sharp_an[0].state == "silent"'
    in_lab scancel "$orphan"
    wait_for 15 holders_are "$job"
    run ! in_lab srun --sharp=required -w n1,n4 true
    assert_contains "$output" 'driver_error: sharp_an at 127.0.0.1:6137 does not answer'
    sharp_lab kill sharp_am
    sharp_lab kill --signal CONT sharp_an
    sharp_lab start sharp_am
    wait_for 10 parts_are "$(parts_of "$job")"
    log_has sharp_an 'that no grant holds'
    hello_in "$job"
    end_all_jobs
    wait_for 10 parts_are 0
}

@test "nodes that do not answer are set aside, the tree is built elsewhere, and they come back" {
    lab_with_a_spine_apart
    run -0 in_lab srun --sharp=required -N4 sharp_hello
    wait_for 10 status_is '.sharp_an[1].fragments > 0'
    sharp_lab kill sharp_an2
    run -0 in_lab srun --sharp=required -N4 sharp_hello
    status_is '.sharp_an[1].state == "set_aside"'
    sharp_lab start sharp_an2
    wait_for 10 status_is '.sharp_an[1].state == "answering"'
    run -0 in_lab srun --sharp=required -N4 sharp_hello
    wait_for 10 status_is '.sharp_an[1].fragments > 0'
    wait_for 10 parts_are 0
}

@test "a running job's trees are rebuilt around nodes that stay silent" {
    lab_with_a_spine_apart --set soft_an_grace_ms=0
    local job
    job=$(start_job --sharp -N4)
    sharp_lab kill sharp_an2
    wait_for 10 log_has sharp_am 'trees rebuilt'
    run -0 hello_in "$job"
    assert_contains "$output" 'holds 2 streaming trees'
    wait_for 10 parts_are "$(parts_of "$job")"
}

@test "a node refuses what it has no room for, whatever the ledger says" {
    lab_up --an-set max_trees_per_node=1
    run ! in_lab srun --sharp=required -N4 true
    assert_contains "$output" 'refuses the tree: it is full (max_trees_per_node 1)'
    wait_for 10 pool_is_full
    wait_for 10 parts_are 0
    in_lab srun --sharp=required,rails=1 -N4 sharp_hello
}

@test "clean_and_exit ends every grant and wipes the nodes" {
    lab_up
    start_soak -N4
    sharp_lab kill sharp_am
    in_lab sharp_am -O /run/sharp-lab/etc/sharp_am.cfg --clean_and_exit TRUE
    wait_for 10 grep -q 'error: .*the tree was removed' "$SOAK"
    sharp_lab start sharp_am
    holders_are ''
    wait_for 10 parts_are 0
    sharp_lab kill sharp_am
    sharp_lab kill sharp_an
    run -1 in_lab sharp_am -O /run/sharp-lab/etc/sharp_am.cfg --clean_and_exit TRUE --soft_an_timeout_ms 100
    assert_contains "$output" 'sharp_an at 127.0.0.1:6137 was not cleaned'
}

@test "with no am_key, sharp_an makes one, and obeys no other user's daemon" {
    need_other_user
    lab_up
    start_soak -N4
    run ! as_nobody cat /run/slurm-sharp-an/am_key
    run -1 as_nobody sh -c 'cd "$(mktemp -d)" && sharp_am -O /dev/null --driver soft \
        --topology_file /run/sharp-lab/etc/fabric.ibnetdiscover --smx_sock_port 0 --unix_socket ./am.sock \
        --sa_sr_enable FALSE --rdma_sr_enable FALSE --persistent_dir state --soft_an_timeout_ms 200 \
        --clean_and_exit TRUE; status=$?; rm -r "$PWD"; exit $status'
    assert_contains "$output" 'was not cleaned'
    soak_goes_on
    end_soak 4 0

    # As after a reboot of its host.
    sharp_lab kill sharp_an
    in_lab rm -r /run/slurm-sharp-an
    sharp_lab start sharp_an
    wait_for 20 in_lab srun --sharp=required -N2 sharp_hello
}

@test "the key changes under a running collective, and the old one is then counted and flagged" {
    lab_up --set am_key=0x5ec12e7001 --set key_guessing_threshold=3
    start_soak -N4
    give_keys 'am_key 0x5ec12e7002' 'previous_am_key 0x5ec12e7001'
    cp -p etc/sharp_am.cfg old.cfg
    sed -i 's/0x5ec12e7001/0x5ec12e7002/' etc/sharp_am.cfg
    sharp_lab kill sharp_am
    soak_goes_on
    sharp_lab start sharp_am
    give_keys 'am_key 0x5ec12e7002'
    soak_goes_on

    run -1 in_lab sharp_am -O old.cfg --clean_and_exit TRUE --soft_an_timeout_ms 500 \
        --smx_sock_port 0 --unix_socket /run/old.sock --persistent_dir /run/old
    assert_contains "$output" 'does not answer (is it running, with the same am_key?)'
    wait_for 10 status_is '.key_violations[0] | .source == "127.0.0.1" and .wrong_am_keys >= 3 and .guessing'
    assert_equal "$(grep -c 'trap 257 (AMKeyViolation)' log/sharp_am.out)" 1
    log_has sharp_am '127.0.0.1 may be guessing keys'
    end_soak 4 0
    run ! grep -ri 5ec12e700 log state <(in_lab sharp_cmd status --json)
}

@test "a released job's key is dead in the nodes, and its groups end" {
    lab_up
    local job key grant
    job=$(start_job --sharp -N2)
    read -r grant key < <(in_lab srun --sharp --jobid="$job" --overlap -N1 sh -c 'echo $SHARP_GRANT_ID $SHARP_GRANT_KEY')
    export SHARP_GRANT_ID=$grant SHARP_GRANT_KEY=$key SHARP_AM_ADDRESS=127.0.0.1 SLURMD_NODENAME=n1
    in_lab "$BUILD_DIR/bin/soft_soak" never >running 3>&- &
    SHARP_TIMEOUT_MS=1000 in_lab "$BUILD_DIR/bin/soft_soak" never go >late 3>&- &
    wait_for 20 grep -q round running
    wait_for 20 grep -q opened late
    end_all_jobs
    touch go
    wait_for 20 grep -q 'error: .*the tree was removed' running
    wait_for 20 grep -q 'error: .*the node does not hold the tree' late
}
