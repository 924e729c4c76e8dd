#!/usr/bin/env bats
# shellcheck disable=SC2154
load ../helpers/common

@test "the demo shows a grant, a refusal and a return, within two screens, and leaves nothing" {
    TMPDIR=$BATS_TEST_TMPDIR run -0 "$SOURCE_DIR/scripts/demo"
    assert_contains "$output" 'SHARP_GRANT_HCAS=mlx5_0:1,mlx5_1:1'
    assert_contains "$output" 'Test Passed.'
    assert_contains "$output" 'tenant_limit: physics holds 1 job (limit 1)'
    assert_contains "$output" 'Would be granted now: 2 sat trees'
    ((${#lines[@]} < 60))
    run -1 pgrep -f "namespace_init $BATS_TEST_TMPDIR"
}
