#!/usr/bin/env bats
# A job that names no rails: all of its hosts' usual ones if it insists, else those that are up.
# sanitizers: yes
load ../helpers/daemon

# Four hosts to a rack, with four rails each.
setup() {
    daemon_prepare
    sharp_cmd generate fat-tree --hosts 8 --rails 4 --hosts-per-leaf 4 >fabric.whole
    cp fabric.whole fabric
}
teardown() { daemon_stop; }

# rails HOSTS WORDS: how many the job would get, or why none.
rails() { { sharp_cmd why "$1" --sharp "$2" --json || true; } | jq -r '.rails // .reason'; }
change_to() { without "$@" >fabric && sharp_cmd fabric --refresh >/dev/null; }

@test "an adapter that is down when the daemon starts keeps out only jobs that insist on all rails" {
    without 'n2 mlx5_1' >fabric
    daemon_start
    run -1 sharp_cmd why 'n[1-2]' --sharp required
    assert_contains "$output" 'too_few_hcas: n2 has 3 of its usual 4 rails (rails=3 asks for what is left)'
    assert_equal "$(rails 'n[1-2]' wait)" too_few_hcas
    assert_equal "$(rails 'n[1-2]' preferred) $(rails 'n[1-2]' required,rails=3) $(rails 'n[3-6]' required)" '3 3 4'
    assert_equal "$(sharp_cmd suggest -N 3 --from 'n[1-4]' --sharp required)" 'n[1,3-4]'
    run -1 sharp_cmd draw -O am.cfg --hosts 'n[1-2]' --sharp required
}

@test "a rail that a whole rack loses is missed until it is back" {
    daemon_start
    change_to 'n[1-4] mlx5_[123]'
    assert_equal "$(rails 'n[1-2]' required) $(rails 'n[1-2]' preferred)" 'too_few_hcas 1'
    change_to 'n[1-4] mlx5_3'
    assert_equal "$(rails 'n[1-2]' required) $(rails 'n[1-2]' preferred)" 'too_few_hcas 3'
    change_to nothing
    assert_equal "$(rails 'n[1-2]' required)" 4
}

@test "a rack of another kind has its own usual rails" {
    without 'n[5-8] mlx5_3' 'n8 mlx5_0' 'n1 mlx5_3' >fabric
    daemon_start
    assert_equal "$(rails 'n[5-6]' required) $(rails 'n[3-6]' required) $(rails 'n[7-8]' required)" '3 3 too_few_hcas'
    # The rail that n1 lacks is none that this job could have had.
    assert_equal "$(rails 'n[1,5]' required)" 3
}

@test "small hosts among large ones are not taken for broken" {
    without 'n[12] mlx5_[23]' 'n5 mlx5_[123]' >fabric
    daemon_start
    assert_equal "$(rails 'n[1-2]' required) $(rails 'n[1-4]' required) $(rails 'n[5-6]' required)" '2 2 1'
}

@test "an adapter that the site leaves out is not down" {
    : >ignored
    daemon_start --ignore_host_guids_file ignored
    sed -n 's/^Ca.*"H-\([0-9a-f]*\)".*"n2 mlx5_1"/0x\1/p' fabric >ignored
    sharp_cmd fabric --refresh >/dev/null
    assert_equal "$(rails 'n[1-2]' required)" 3
    change_to 'n2 mlx5_2'
    assert_equal "$(rails 'n[1-2]' required)" too_few_hcas
}

@test "a job with a part of each host is judged by its own adapters" {
    own() { ask "$(message reserve "$1" 1 "hosts: \"n[1-2]\", words: \"$2\", host_hcas: \"n[1-2]=$3\"")" | jq -r '.reason // .hcas'; }
    without 'n2 mlx5_0' >fabric
    daemon_start
    assert_equal "$(own 1 required mlx5_0+mlx5_1)" too_few_hcas
    assert_equal "$(own 2 preferred mlx5_0)" too_few_hcas
    assert_equal "$(own 3 preferred mlx5_0+mlx5_1)" mlx5_1:1
    assert_equal "$(own 4 required mlx5_2+mlx5_3)" mlx5_2:1,mlx5_3:1
}
