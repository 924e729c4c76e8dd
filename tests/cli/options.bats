#!/usr/bin/env bats
# No program takes the beginning of a long option for the option.
# sanitizers: yes
load ../helpers/daemon

setup() { daemon_prepare; }

@test "sharp_cmd does not take --with for --without" {
    sharp_cmd fabric --topology fabric --without spine1
    sharp_cmd fabric --topology=fabric --without=spine1
    run -2 sharp_cmd fabric --topology fabric --with spine1
    assert_contains "$output" 'fabric has no option --with;'
    run -2 sharp_cmd fabric --topology fabric --with=spine1
    assert_contains "$output" 'fabric has no option --with=spine1;'
    run -2 sharp_cmd plan /dev/null --topology fabric --js
    assert_contains "$output" 'plan has no option --js;'
}

@test "the other programs take no abbreviation either" {
    local program
    for program in sharp_hello sharp_benchmark sharp_am sharp_an; do
        "$program" --version
        run -2 "$program" --vers
    done
    run -2 timeout 20 sharp_am -O am.cfg --move etcd
    assert_contains "$output" 'unknown argument "--move"'
}
