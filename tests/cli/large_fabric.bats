#!/usr/bin/env bats
# The largest fabric that sharp_cmd generates.
load ../helpers/common

@test "16,384 nodes on 8 rails are generated and read back" {
    sharp_cmd generate fat-tree --hosts 16384 --rails 8 >"$BATS_TEST_TMPDIR/fabric"
    run -0 sharp_cmd fabric --topology "$BATS_TEST_TMPDIR/fabric" --json
    assert_equal "$(jq -c '[.hosts, .adapters, .rails, .switches_by_level, .oddities]' <<<"$output")" \
        '[16384,131072,8,[4096,4096,1024],[]]'
}
