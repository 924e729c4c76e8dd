#!/usr/bin/env bats
# A node's ports, as a real kernel shows them.
load guest

teardown() { ip link set d1 up; }

ports() { sharp_slurm facts | jq -c "[.ports[] | $1]"; }
inactive_ports_are() { [[ $(ports 'select(.active | not)' | jq length) == "$1" ]]; }

@test "soft-RoCE ports are Ethernet, have no GUID, and follow their links" {
    local -a adapters=(/sys/class/infiniband/*)
    assert_equal "$(ports .name | jq length)" "${#adapters[@]}"
    assert_equal "$(ports '[.link_layer, .port, .guid]' | jq -c unique)" '[["Ethernet",1,null]]'
    wait_for 30 inactive_ports_are 0
    ip link set d1 down
    wait_for 30 inactive_ports_are 1
}
