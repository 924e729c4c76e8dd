#!/usr/bin/env bats
# Links' rates as real libibnetdisc and OpenSM give them, on ibsim.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load live

teardown() { lab_down; }

slow_links() { jq -r '.repairs[] | select(.kind == "slow_link").message'; }
lists_slow_link() {
    [[ $(sharp_cmd fabric --json --topology "$(find . -name opensm-subnet.lst)" | slow_links) == "$1" ]]
}

@test "discovery and OpenSM's file both show a slow link" {
    local file=$BATS_TEST_TMPDIR/fabric slow='A link of n1 runs at 1xSDR, and most like it at 4xHDR'
    sharp_cmd generate fat-tree --hosts 4 --rails 1 | sed -E '/^\[1\].*200000100001001/s/4xHDR/1xSDR/' >"$file"
    sim_up --topology "$file" --hosts n1
    assert_equal "$(in_lab sharp_cmd fabric --json | slow_links)" "$slow"
    wait_for 20 lists_slow_link "$slow"
}
