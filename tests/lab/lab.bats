#!/usr/bin/env bats
# sharp_lab itself, and the fabrics that it runs on.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

other_down() { [[ -z ${OTHER-} ]] || sharp_lab down --dir "$OTHER"; }
teardown() { all_of lab_down other_down; }

@test "run gives the command's status, streams and directory, and keeps its background processes" {
    lab_up --nodes 2
    mkdir 'a b'
    cd 'a b'
    run -3 sharp_lab run -- sh -c 'cat; pwd; sleep 600 >/dev/null 2>&1 3>&- & echo $! >pid; exit 3' <<<hello
    assert_equal "$output" $'hello\n'"$PWD"
    in_lab kill -0 "$(cat pid)"
    run -1 sharp_lab up
    assert_contains "$output" 'already up'
    run -2 sharp_lab kill n9
    run -1 sharp_lab start sharp_am
    assert_contains "$output" 'already running'
}

@test "two labs run side by side, and down leaves no process" {
    local namespace
    OTHER="$BATS_TEST_TMPDIR/another lab/$(printf 'x%.0s' {1..120})"
    lab_up --nodes 2
    sharp_lab up --dir "$OTHER" --nodes 3
    sharp_lab run --dir "$OTHER" -- srun --sharp=required -N3 true
    assert_equal "$(in_lab sinfo -h -o %D)" 2
    namespace=$(sharp_lab run --dir "$OTHER" -- readlink /proc/self/ns/pid)
    sharp_lab down --dir "$OTHER"
    run readlink /proc/[0-9]*/ns/pid # It fails for each process that has ended meanwhile.
    assert_contains "$output" "$(readlink /proc/self/ns/pid)"
    assert_lacks "$output" "$namespace"
    run -1 sharp_lab run --dir "$OTHER" -- true
    assert_contains "$output" 'no lab of yours is up'
}

@test "bad input names its cause, leaves nothing running, and spares a directory that is not a lab's" {
    cd "$BATS_TEST_TMPDIR"
    run -1 sharp_lab up --dir lab --set reservation_max_jobs_per_hca=512
    assert_contains "$output" 'reservation_max_jobs_per_hca must be a number from 0 to 511'
    run -1 sharp_lab run --dir lab -- true
    run -2 sharp_lab up --dir lab --topology absent --hosts n1
    assert_contains "$output" 'cannot read the file absent'
    run -2 sharp_lab up --dir lab --nodes many
    mkdir -p mine/etc
    touch mine/etc/precious
    run -1 sharp_lab up --dir mine
    [[ -e mine/etc/precious ]]
    mkdir -m 700 home
    touch home/file
    run -1 sharp_lab up --dir home --set mode=none
    assert_equal "$(stat -c %a home)" 700
}

@test "where namespaces are not allowed, it says so and what to do" {
    cd "$BATS_TEST_TMPDIR"
    mkdir bin
    printf '#!/bin/sh\necho "unshare: unshare failed: Operation not permitted" >&2; exit 1\n' >bin/unshare
    chmod +x bin/unshare
    PATH=$PWD/bin:$PATH run -1 sharp_lab up --dir lab
    assert_contains "$output" 'Operation not permitted'
    assert_contains "$output" 'sysctl kernel.unprivileged_userns_clone=1'
}

@test "it needs no root" {
    need_other_user
    # Not nobody, which Slurm 26.05 refuses as SlurmUser.
    local home user=daemon
    home=$(mktemp -d /tmp/sharp-lab-test.XXXXXX)
    chown $user "$home"
    run setpriv --reuid=$user --regid=$user --clear-groups env -C "$home" SHARP_LAB_DIR="$home/lab" \
        sh -c 'sharp_lab up && sharp_lab run -- srun --sharp=required -N4 sharp_hello; s=$?; sharp_lab down; exit $s'
    rm -rf "$home"
    assert_status 0
    assert_contains "$output" 'Test Passed.'
}

@test "on IPv6 alone" {
    lab_up --set smx_sock_addr_family=ipv6
    assert_prints_nothing in_lab ss -Hltn4 'sport = 6136'
    run -0 in_lab srun --sharp=required -N2 sh -c 'echo $SHARP_AM_ADDRESS; sharp_hello'
    assert_contains "$output" '[::1]:6136'
}

@test "slurmctld loads sharp_cmd topology's file, and packs jobs onto shared leaves" {
    cd "$BATS_TEST_TMPDIR"
    # Neighbours by name are on different leaves, so that Slurm's own order would scatter every job.
    sharp_cmd generate fat-tree --hosts 8 --rails 2 --hosts-per-leaf 2 --switch quantum |
        sed 's/"n1 /"a1 /; s/"n2 /"a5 /; s/"n3 /"a2 /; s/"n4 /"a6 /; s/"n5 /"a3 /; s/"n6 /"a7 /; s/"n7 /"a4 /; s/"n8 /"a8 /' >fabric
    sharp_cmd topology --topology fabric >topology.conf
    lab_up --topology fabric --hosts 'a[1-8]' --file topology.conf --slurm TopologyPlugin=topology/tree
    for _ in 1 2 3 4; do start_job --sharp=required,sat --exclusive -N2; done
    assert_equal "$(in_lab sharp_cmd jobs --json | jq -c '[.jobs[].hosts] | sort')" '["a[1,5]","a[2,6]","a[3,7]","a[4,8]"]'
    assert_equal "$(in_lab sharp_cmd topology | grep -v '^#')" "$(grep -v '^#' "$BATS_TEST_TMPDIR/topology.conf")"
}

@test "on Selene's fabric, four nodes get eight trees" {
    need_data
    lab_up --topology "$DATA/fabrics/selene-compute.ibnetdiscover" --hosts 'luna-[0001-0002,0021,0300]'
    run -0 in_lab srun --sharp=required -N4 sharp_hello
    assert_contains "$output" 'holds 8 streaming trees over 4 hosts'
    assert_equal "$(grep -c '^Test Passed.$' <<<"$output")" 4
    wait_for 10 holders_are ''
    assert_equal "$(in_lab sharp_cmd fabric --json | jq -c '[.switches, .adapters]')" '[666,3675]'
}

facts_of() { in_lab srun -w "$1" sharp_slurm facts | jq -c "$2"; }
reporters_are() { [[ $(in_lab pgrep -af 'sharp_slurm repor[t]' | awk '{ print $5 }' | sort | xargs) == "$1" ]]; }

@test "each node has hardware of its own, and a reporter that lives as long as its slurmd" {
    lab_up --nodes 3 --gpus 4 --nvlink 2 --storage n2/mlx5_0 --ethernet n1/roce0 --no-plugin n3
    assert_equal "$(facts_of n1 '[.gpus[].ports | join("+")]')" \
        '["mlx5_0:1","mlx5_0:1","mlx5_1:1","mlx5_1:1"]'
    assert_equal "$(facts_of n2 '[.gpus[].ports[]] | unique')" '["mlx5_1:1"]'
    assert_equal "$(facts_of n3 '.nvlink_domain')" '"1a1a1a1a-1a1a-1a1a-1a1a-1a1a1a1a1a1a.2"'
    in_lab srun --gres=gpu:4 -w n1 true
    sharp_lab pull n1/mlx5_0
    assert_equal "$(facts_of n1 '[.ports[0] | .guid, .active] + [.gpus[0].ports[0]]')" \
        '["0x0200000100001001",false,"mlx5_0:1"]'
    run -2 sharp_lab pull n1/mlx5_9
    in_lab scontrol reconfigure
    wait_for 10 reporters_are 'n1 n2'
    sharp_lab kill n2
    wait_for 10 reporters_are n1
    sharp_lab start n2
    wait_for 10 reporters_are 'n1 n2'
}
