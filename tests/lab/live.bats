#!/usr/bin/env bats
# The fabric changes under sharp_am: real libibnetdisc and OpenSM, on ibsim.
# sanitizers: long
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load live

teardown() { lab_down; }

@test "discovery finds what the file has, and leaves the subnet manager's port out quietly" {
    local file=$SOURCE_DIR/tests/fixtures/small.ibnetdiscover
    sim_up --topology "$file" --hosts n1
    assert_equal "$(in_lab sharp_cmd fabric --discover --json)" "$(sharp_cmd fabric --topology "$file" --json)"
    assert_equal "$(in_lab sharp_cmd topology --discover)" "$(sharp_cmd topology --topology "$file")"
    run -1 in_lab sharp_cmd fabric --discover --set ib_port_guid=0x1234
    assert_contains "$output" 'ib_port_guid 0x0000000000001234 is no port of this host'
    run -1 in_lab env SHARP_RDMA_LIBDIR=/nowhere sharp_cmd fabric --discover
    assert_contains "$output" 'rdma-core is needed for this: /nowhere/libibumad.so.3'
    lab_down
    sim_up --manager n4/mlx5_1
    fabric_is '.ignored == 1 and .adapters == 8'
    assert_equal "$(reserve 1 'n[3-4]') $(trees_of 1 | jq length)" 'granted 1'
    assert_equal "$(in_lab sharp_cmd topology | grep -c Nodes=)" 2
    assert_never_prints warning cat log/sharp_am.out
}

@test "a failed link touches only the trees on it, later jobs avoid it, and a flapping one is held out" {
    sim_up --set reservation_max_jobs_per_hca=0 --set link_flap_limit=2
    assert_equal "$(reserve 1 'n[1,3]') $(reserve 2 'n[3-4]' llt)" 'granted granted'
    local before other cable
    before=$(trees_of 1) other=$(trees_of 2)
    cable=$(jq -r '.[0].links[0] | "\(.child):\(.child_port)"' <<<"$before")
    sharp_lab pull "$cable"
    wait_for 10 fabric_is '.links == 7' # by itself
    assert_equal "$(trees_of 2)" "$other"
    assert_equal "$(trees_of 1 | jq length)" 2
    assert_equal "$(trees_of 1 | jq -c '.[1]')" "$(jq -c '.[1]' <<<"$before")"
    assert_equal "$(reserve 3 'n[1-4]' llt)" granted
    assert_never_prints "$cable" cables_in_use
    assert_equal "$(changes | wc -l)" 1

    sharp_lab restore "$cable"
    await_fabric '.links == 8'
    sharp_lab pull "$cable"
    await_fabric '.links == 7'
    sharp_lab restore "$cable"
    wait_for 10 status_is '.fabric_source.cables_held_out == 1'
    fabric_is '.links == 7'
    assert_contains "$(changes)" '1 flapping cable is held out until up for 300 s'
}

@test "a running job that loses an adapter loses that rail, keeps the other, and it is shown" {
    sim_up
    local id
    id=$(start_job --sharp -N2 -w 'n[1,3]')
    sharp_lab pull n3/mlx5_1
    await_fabric '.adapters == 7'
    assert_equal "$(trees_of "$id" | jq length)" 1
    job_is "$id" RUNNING
    assert_equal "$(changes)" 'lost 1 adapter (n3 mlx5_1)'
    assert_contains "$(wire '{"v":1,"op":"history"}')" 'trees rebuilt 0, lost 1'
    assert_equal "$(reserve 9 'n[3-4]' required)" too_few_hcas
}

@test "under driver soft, a rebuilt tree carries the job's data" {
    sim_up --set driver=soft
    local id root
    id=$(start_job --sharp=required -N2 -w 'n[1,3]')
    root=$(trees_of "$id" | jq -r '.[0].root')
    sharp_lab pull "$root"
    await_fabric '.switches == 5'
    assert_equal "$(trees_of "$id" | jq length)" 2
    assert_never_prints "$root" trees_of "$id"
    run -0 in_lab srun --jobid="$id" --overlap --sharp=required -N2 sharp_hello
    assert_contains "$output" 'Test Passed.'
}

@test "an aggregation node that does not answer is set aside until it does" {
    sim_up
    assert_equal "$(reserve 1 'n[1,3]')" granted
    local root node
    root=$(trees_of 1 | jq -r '.[0].root')
    node=$(printf 'H-%016x' $((root + 8)))
    sharp_lab console "Error \"$node\" 100"
    await_fabric '.aggregation_nodes == 5'
    assert_equal "$(trees_of 1 | jq length)" 2
    assert_never_prints "$root" trees_of 1
    sharp_lab console "Error \"$node\" 0"
    await_fabric '.aggregation_nodes == 6'
    assert_equal "$(changes | sed 's/ (.*//')" $'lost 1 aggregation node\ngained 1 aggregation node'
}

@test "with all roots down it keeps what it cannot see, and it recovers by itself" {
    sim_up
    assert_equal "$(reserve 1 'n[3-4]')" granted
    local before
    before=$(trees_of 1)
    sharp_lab pull spine1 spine2
    await_fabric '.links == 6'
    status_is '.fabric_source.cables_out_of_sight > 0'
    assert_equal "$(reserve 2 'n[1,3]' llt,hcas=mlx5_0)" hca_limit
    assert_equal "$(trees_of 1)" "$before"
    release 1
    assert_equal "$(reserve 3 'n[1,3]' hcas=mlx5_0)" no_links
    sharp_lab restore spine1 spine2
    wait_for 15 fabric_is '.links == 8'
    assert_equal "$(reserve 4 'n[1-4]')" granted
}

@test "a change while it was down is found at start, where the rest of the fabric serves" {
    sim_up
    assert_equal "$(reserve 1 'n[1,3]')" granted
    local root
    root=$(trees_of 1 | jq -r '.[0].root')
    sharp_lab kill sharp_am
    sharp_lab pull "$root" n4/mlx5_0
    sharp_lab kill --signal STOP opensm # so this link comes up, but is never made active
    sharp_lab restore n4/mlx5_0
    sharp_lab start sharp_am
    fabric_is '.switches == 5 and .adapters == 7'
    assert_equal "$(trees_of 1 | jq length)" 2
    assert_never_prints "$root" trees_of 1
    grep -q 'changed while sharp_am was down: lost 1 switch (spine.), 4 cables .* 1 adapter (n4 mlx5_0)' \
        log/sharp_am.out
    assert_equal "$(reserve 2 'n[2,4]' llt)" granted
}

@test "tenants are read from the ports' PKey tables, and follow them" {
    sim_up --set tenant_source=pkey
    assert_equal "$(reserve 1 'n[1-2]')" not_entitled
    printf '%s\n' 'Default=0x7fff: ALL=full;' 'others=0x11: ALL=limited;' \
        "a=0x5a: $(printf '0x020000010000%s=full, ' 1001 1011 2001 2011) SELF=limited;" >etc/partitions.conf
    sharp_lab kill --signal HUP opensm
    wait_for 15 is_granted_anew 'n[1-2]'
    assert_equal "$(in_lab sharp_cmd jobs --json | jq -r '.jobs[].tenant')" 0x5a
    assert_equal "$(reserve 2 'n[3-4]')" not_entitled
}
