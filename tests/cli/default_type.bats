#!/usr/bin/env bats
# A job that names no type gets the daemon's default_type, whoever asks.
# sanitizers: yes
load ../helpers/daemon

setup() { daemon_prepare; }
teardown() { daemon_stop; }

# outcome OP JOB [MEMBERS]: the type, followed by "any" if the verdict says so; or the reason.
outcome() {
    ask "$(message "$1" "$2" 1 "${3-}")" | jq -r '[.reason // .error // .type, if .any then "any" else empty end] | join(" ")'
}
why_type() { sharp_cmd why 'n[7-8]' --json | jq -r .type; }
default_is() { [[ $(why_type) == "$1" ]]; }

# Switch-IB 2 has no streaming trees.
without_streaming() { sed -i 's/^devid=0xd2f2/devid=0xcf08/' fabric; }

@test "with no settings, a job that names no type gets streaming trees or none" {
    without_streaming
    daemon_start
    assert_equal "$(outcome reserve 1)" no_aggregation_node
    run -1 sharp_cmd why 'n[1-2]'
    run -1 sharp_cmd suggest -N 2 --from 'n[1-8]'
    sharp_cmd suggest -N 2 --from 'n[1-8]' --sharp any
    assert_equal "$(outcome reserve 2 'words: "any"')" 'llt any'
    assert_equal "$(outcome reserve 3 'words: "llt", hosts: "n[3-4]"')" llt
}

@test "why and suggest follow the daemon's setting" {
    without_streaming
    daemon_start --default_type any
    assert_equal "$(why_type)" llt
    sharp_cmd suggest -N 2 --from 'n[1-8]' --json | json_is '.type == "llt"'
    assert_equal "$(outcome reserve 1)" 'llt any'
}

@test "plan, draw and replay follow the same setting" {
    without_streaming
    echo '{"op":"reserve","job":"1","hosts":"n[1-2]"}' >requests
    printf '%s\n' job,nodes,start,elapsed 1,2,0,60 >trace.csv
    sharp_cmd plan -O am.cfg --json requests | json_is '.status == "denied"'
    run -1 sharp_cmd draw -O am.cfg --hosts 'n[1-2]'
    sharp_cmd replay -O am.cfg trace.csv --nodes packed --json --compare default_type=any >replayed
    assert_equal "$(jq -c '[.runs[] | [.sharp, .granted.jobs]]' replayed)" '[["sat",0],["any",1]]'
    echo 'default_type llt' >>am.cfg
    sharp_cmd plan -O am.cfg --json requests | json_is '.trees[0].type == "llt"'
    sharp_cmd draw -O am.cfg --hosts 'n[1-2]' >drawing
}

@test "a run keeps its type across a reload and a restart, and words without one accept it" {
    daemon_start
    assert_equal "$(outcome reserve 1)" sat
    echo 'default_type llt' >>am.cfg
    kill -HUP "$DAEMON"
    wait_for 10 default_is llt
    assert_equal "$(outcome reserve 2 'hosts: "n[3-4]"')" llt
    assert_equal "$(outcome reserve 1) $(outcome verdict 1)" 'sat sat'
    daemon_stop
    daemon_start --default_type any
    assert_equal "$(outcome reserve 1) $(outcome verdict 1) $(outcome verdict 2)" 'sat sat llt'
    assert_equal "$(outcome verdict 1 'words: "llt"')" bad_request
    assert_never_prints sat outcome reserve 1 'words: "llt"'
}
