#!/usr/bin/env bats
# PrivateData, where it meets jobs that wait and a history with more in it than this cluster's jobs.
# sanitizers: yes
# shellcheck disable=SC2034,SC2154
load ../helpers/daemon

setup() {
    ((EUID == 0)) || skip "only root can run programs as other users"
    as 4001 test -x "$(command -v sharp_cmd)" || skip "other users cannot reach the installed programs"
    # Other users must reach it.
    PLACE=$(mktemp -d /tmp/sharp-privacy.XXXXXX)
    chmod 755 "$PLACE"
    BATS_TEST_TMPDIR=$PLACE daemon_prepare
    daemon_start --tenant_max_jobs 1
    set_private_data none
    assert_equal "$(status_of reserve 101 1 'uid: 4001, user: "ann"')" granted
}

remove_place() { [[ -z ${PLACE-} ]] || rm -r "$PLACE"; }
teardown() { all_of daemon_stop remove_place; }

as() { setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"; }
shows() { as "$1" sharp_cmd "$2" --json | json_is "$3"; }

set_private_data() {
    ask "{\"v\":1,\"op\":\"set_privacy\",\"cluster\":\"c\",\"private_data\":\"$1\"}" | json_is .ok
}

# wait_as JOB UID USER HOSTS
wait_as() {
    local link
    # It waits for as long as its connection is open, which is until the test ends.
    exec {link}> >(exec socat -t 0 - UNIX-CONNECT:am.sock >"reply.$1" 3>&-)
    message reserve "$1" 1 "uid: $2, user: \"$3\", hosts: \"$4\", words: \"wait\", wait_ms: 60000,
        timeout_ms: 70000" >&"$link"
    wait_for 10 shows 0 jobs "any(.waiting[]?; .job == \"$1\")"
}

@test "a job that waits behind a colleague's is not shown that job's refusal" {
    set_private_data jobs
    wait_as 102 4001 ann 'n[3-4]'
    wait_as 103 4002 bob 'n[5-6]'
    shows 4001 jobs '.waiting[0].holder_jobs == ["c/101"]'
    shows 4002 jobs '.waiting | length == 1 and (.[0] | .holder_jobs == [] and (.message | test("101") | not))'
    run -0 ask "$(message verdict 103 1 'uid: 4002, report_wait: true')"
    assert_never_prints 101 jq -e .message <<<"$output"
}

@test "an account of the same name in another cluster is another tenant" {
    ask '{"v":1,"op":"set_privacy","cluster":"west","private_data":"none"}' | json_is .ok
    assert_equal "$(status_of reserve 7 1 'cluster: "west", uid: 4002, user: "bob", hosts: "n[3-4]"')" granted
    shows 4002 jobs '[.jobs[].job] == ["7"]'
    shows 4002 history '[.events[].job] == ["7"]'
    shows 4002 tenants '[.tenants[] | [.cluster, .jobs]] == [["west", 1]]'
    shows 0 tenants '[.tenants[] | [.cluster, .jobs]] | sort == [["c", 1], ["west", 1]]'
    as 4002 sharp_cmd history --tree-hours --json | json_is '[.usage[].cluster] == ["west"]'
    run -1 as 4002 sharp_cmd why --json 'n[1-2]'
    json_is '.holder_jobs == ["west/7"]' <<<"$output"
    run ! as 4002 sharp_cmd why --cluster c 'n[1-2]'
    assert_contains "$output" 'no job of yours'
}

@test "a change of PrivateData rewords the refusals of the jobs that wait" {
    wait_as 103 4002 bob 'n[5-6]'
    shows 4002 jobs '.waiting[0].holder_jobs == ["c/101"]'
    set_private_data jobs
    wait_for 10 shows 4002 jobs '.waiting[0].holder_jobs == []'
}

@test "the daemon's own events and a cluster that is gone hide no tenant's running jobs" {
    usage() { as 4001 socat -t 20 - UNIX-CONNECT:am.sock <<<'{"v":1,"op":"usage"}'; }
    rm state/of/am/*.db
    wait_for 10 shows 0 history 'any(.events[]; .event == "state")'
    shows 4001 tenants '.tenants[0].jobs == 1'
    assert_contains "$(usage)" '"tenant":"a"'
    status_of reserve 7 1 'cluster: "old"'
    status_of release 7 1 'cluster: "old"'
    shows 4001 tenants '.tenants[0].jobs == 1'
    assert_never_prints '"tenant":"a"' usage
}
