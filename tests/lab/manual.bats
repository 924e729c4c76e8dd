#!/usr/bin/env bats
# Going live as docs/admin.md says, and then the way back. tests/long/setup.bats has the rest of that page.
# shellcheck disable=SC2016,SC2154
load ../helpers/setup

teardown() { end_host; }

@test "each command of the page does what it says, and so does the way back" {
    local before
    make_lab_host --slurm 'PartitionName=gpu Nodes=ALL'
    # On a real fabric the daemon would find its source by itself.
    install -D -m644 /dev/stdin "$CONF/sharp_am.cfg" <<<'topology_file /etc/fabric'
    before=$(host_state)
    run -0 follow '# Observe.'
    assert_contains "$output" "$(sed -n 's/^    \(ok .*observe:\)/\1/p' "$SOURCE_DIR/docs/admin.md")"
    job_sees '[] 1' -N2 -p gpu
    in_lab sharp_cmd history --json | json_is 'any(.events[]; .event == "granted" and .observed)'
    follow '# Pilot.'
    job_sees '[] 1' -N2
    job_sees '[granted] 1' -N2 -p gpu
    follow '# Enforce.'
    job_sees '[granted] 1' -N2
    follow '# Undo.'
    assert_equal "$(host_state)" "$before"
    job_sees '[] 1' -N2 -p gpu
}
