#!/usr/bin/env bats
# Every query of the Grafana dashboard, against real Prometheus. It scrapes two fabrics: east, with
# a standby on real etcd, and west. Run: scripts/test tests/long/dashboard.bats
# shellcheck disable=SC2016,SC2034,SC2154
load ../helpers/daemon

TOKEN=reader-token-0123456789
WINDOW=600 # seconds; what $__rate_interval stands for

setup() {
    command -v prometheus >/dev/null || skip "it needs Debian's package prometheus"
    daemon_prepare
    DASHBOARD=$(dirname "$(command -v sharp_cmd)")/../share/slurm-sharp/dashboard.json
    BASE=$((20000 + SRANDOM % 12000))
    export no_proxy='*'
    declare -gA PIDS=()
    (umask 077 && echo "read-only $TOKEN" >tokens)
}

# launch NAME COMMAND...
launch() {
    "${@:2}" &>"$1.log" 3>&- &
    PIDS[$1]=$!
}

end() {
    kill "${PIDS[$1]}" || true
    wait "${PIDS[$1]}" || true
    unset "PIDS[$1]"
}

end_all() {
    for name in prometheus waiter watcher east2 east1 west etcd; do
        [[ -z ${PIDS[$name]-} ]] || end "$name"
    done
}

teardown() { end_all; }

# start_am NAME PORT [--KEY VALUE]...
start_am() {
    launch "$1" "${AM[@]}" --unix_socket "./$1.sock" --persistent_dir "$1" --rest_tokens_file tokens --rest_port "${@:2}"
}

on() { SHARP_AM_ADDRESS=./$1.sock "${@:2}"; }

# The job "alone" is a site with one fabric, which has no such label. The job "other" is not ours.
start_site() {
    local etcd=http://127.0.0.1:$((BASE + 4))
    launch etcd etcd --data-dir etcd.data --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
        --listen-peer-urls http://127.0.0.1:0
    start_am west $((BASE + 3))
    start_am east1 $((BASE + 1)) --store etcd --etcd_endpoints "$etcd" --tenant_max_jobs 2
    wait_for 60 on east1 am_is .saving 2>/dev/null
    start_am east2 $((BASE + 2)) --store etcd --etcd_endpoints "$etcd" --tenant_max_jobs 2
    cat >prometheus.yml <<END
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: sharp_am
    authorization: {credentials: $TOKEN}
    static_configs:
      - {targets: ['127.0.0.1:$((BASE + 1))', '127.0.0.1:$((BASE + 2))'], labels: {fabric: east}}
      - {targets: ['127.0.0.1:$((BASE + 3))'], labels: {fabric: west}}
  - job_name: alone
    authorization: {credentials: $TOKEN}
    static_configs: [{targets: ['127.0.0.1:$((BASE + 1))', '127.0.0.1:$((BASE + 2))']}]
  - job_name: other
    static_configs: [{targets: ['127.0.0.1:$BASE']}]
END
    launch prometheus prometheus --config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address "127.0.0.1:$BASE"
    wait_for 90 gives 'count(sharp_am_active_jobs) + sum(sharp_am_ready_standbys)' 5 2>/dev/null
}

api() { curl -fsS -m 20 -G "http://127.0.0.1:$BASE/api/v1/$1" --data-urlencode "$2"; }
gives() { api query "query=$1" | json_is '.data.result[0].value[1] == $value' --arg value "$2"; }

# Fills in the variables as Grafana does, from $JOB and $FABRIC.
filled() {
    local text=${1//\$job/$JOB}
    text=${text//\$fabric/$FABRIC}
    echo "${text//\$__rate_interval/${WINDOW}s}"
}

# Prints {PANEL: {LEGEND: VALUE}} for all panels, and lists in `unanswered` the queries that gave nothing.
answers() {
    local title legend query
    : >unanswered
    jq -r '.. | select(.targets?) | .title as $title | .targets[] | $title, .legendFormat, .expr' "$DASHBOARD" |
        while read -r title && read -r legend && read -r query; do
            api query "query=$(filled "$query")" >answer || echo '{}' >answer
            json_is 'any(.data.result[]?; .value[1] != "NaN")' <answer || echo "$query" >>unanswered
            jq --arg title "$title" --arg legend "$legend" '.data.result[]? | .metric as $labels
                | select(.value[1] != "NaN") | {$title, value: (.value[1] | tonumber),
                   key: ($legend | gsub("\\{\\{(?<name>\\w+)\\}\\}"; $labels[.name] // "") | ltrimstr(" "))}' answer
        done | jq -s 'group_by(.title) | map({key: .[0].title, value: (
            if (map(.key) | unique | length) < length then "two lines have one legend" else from_entries end)}) | from_entries'
}

# shows EXPECTED: a jq object of panels. A value is exact, or [LEAST, MOST]. Lines that are not
# named must be 0. What differs is left in `wrong`.
shows() {
    answers | jq -r --argjson expected "$(jq -n --argjson window $WINDOW \
        "def hourly(\$count): \$count * 3600 / \$window | [., . * 1.25]; $1")" '
        . as $all | $expected | to_entries[] | .key as $panel | .value as $lines | ($all[$panel] // {}) as $got
        | ($lines + $got | keys[]) as $line | ($lines[$line] // 0 | [.] | flatten) as $bounds
        | select($got[$line] == null or $got[$line] < $bounds[0] or $got[$line] > $bounds[-1])
        | "\($panel) / \($line): expected \($bounds), got \($got[$line])"' >wrong && [[ ! -s wrong ]]
}
await_panels() { wait_for 60 shows "$1" || fail "$(<wrong)"; }

grant() { assert_equal "$(status_of reserve "$1" 1 "account: \"$2\", hosts: \"$3\", words: \"$4\"")" granted; }
refuse() { assert_equal "$(status_of reserve "$1" 1 "account: \"$2\", hosts: \"$3\", words: \"$4\"")" denied; }
# hold NAME DAEMON REQUEST: a call that is left waiting for its answer.
hold() {
    echo "$3" >"$1.request"
    launch "$1" socat "OPEN:$1.request,ignoreeof!!OPEN:/dev/null" "UNIX-CONNECT:./$2.sock"
}

run_jobs() {
    on east1 grant 1 ml 'n[1-2]' sat
    on east1 grant 2 ml 'n[3-4]' llt,rails=1
    on east1 grant 3 bio 'n[5-6]' sat
    on east1 refuse 4 ml 'n[7-8]' sat
    on east1 refuse 5 ml 'n[7-8]' sat
    on east1 ask "$(message used 1 1 'outcome: "used", message: "seen"')" | json_is .ok
    on east1 sharp_cmd drain n8/mlx5_1 --reason flapping
    hold watcher east1 '{"v":1,"op":"await_lookups","cluster":"c","wait_ms":600000}'
    on west grant 1 ml 'n[1-2]' sat
    on west refuse 2 ml 'n[1-2]' sat
    hold waiter west "$(message reserve 3 1 'words: "wait,sat", wait_ms: 600000, timeout_ms: 600000')"
}

EAST='{
    "Fabrics not served": {"": 0}, "Ready standbys": {"": 1}, "Jobs with trees": {"": 3}, "Trees held": {"": 5},
    "Jobs waiting": {"": 0}, "Watcher last heard": {"": [0, 300]},
    "Jobs": {"east with trees": 3, "east with streaming trees": 2, "east waiting": 0, "east observed": 0},
    "Trees by tenant": {"east ml": 3, "east bio": 2},
    "Grants an hour": {"east enforced": hourly(3), "east observed": 0},
    "Refusals an hour": {"east tenant_limit (enforced)": hourly(2)},
    "Time to a grant": {"east median": [0.0001, 10], "east 99th percentile": [0.0001, 10]},
    "Evidence of use an hour": {"east used": hourly(1)},
    "Tenants nearest their limit of jobs": {"east ml": 1, "east bio": 0.5},
    "Out of order": {"east drained places": 1, "east lost leaves": 0, "east switches set aside": 0,
        "east nodes without the plugin": 0, "east stuck grants": 0, "east state not saved": 0},
    "Active daemon": {("east 127.0.0.1:" + env.ACTIVE): 1, ("east 127.0.0.1:" + env.STANDBY): 0}}'

BOTH="$EAST"' * {
    "Jobs with trees": {"": 4}, "Trees held": {"": 7}, "Jobs waiting": {"": 1},
    "Jobs": {"west with trees": 1, "west with streaming trees": 1, "west waiting": 1},
    "Trees by tenant": {"west ml": 2},
    "Grants an hour": {"west enforced": hourly(1)},
    "Refusals an hour": {"west hca_limit (enforced)": hourly(1)},
    "Time to a grant": {"west median": [0.0001, 10], "west 99th percentile": [0.0001, 10]},
    "Active daemon": {("west 127.0.0.1:" + env.WEST): 1}}'

# choices VARIABLE: what Grafana would offer for it.
choices() {
    local query
    query=$(filled "$(jq -r --arg name "$1" '.templating.list[] | select(.name == $name).query' "$DASHBOARD")")
    [[ $query =~ ^label_values\((.*),\ ([a-z]+)\)$ ]] || fail "not understood: $query" || return
    api "label/${BASH_REMATCH[2]}/values" "match[]=${BASH_REMATCH[1]}" | jq -r '.data | join(" ")'
}

@test "every query has the right answer: for all fabrics, for one, without the label, and after failures" {
    start_site
    export ACTIVE=$((BASE + 1)) STANDBY=$((BASE + 2)) WEST=$((BASE + 3))
    run_jobs

    JOB=sharp_am FABRIC='.*'
    await_panels "$BOTH"
    assert_prints_nothing cat unanswered
    # A new panel needs its expected answer.
    assert_equal "$(jq -c '[.. | select(.targets?).title] | sort' "$DASHBOARD")" "$(jq -cn "def hourly(\$n): 0; $EAST | keys")"
    assert_equal "$(choices job)" 'alone sharp_am'
    assert_equal "$(choices fabric)" 'east west'

    FABRIC=east
    await_panels "$EAST"
    JOB=alone FABRIC='.*'
    await_panels "${EAST//\"east /\"}"
    assert_prints_nothing cat unanswered

    # The standby takes over: nothing is counted twice, or lost.
    JOB=sharp_am
    end watcher
    end east1
    await_panels "$BOTH"' | {"Fabrics not served", "Jobs with trees", "Trees held", "Trees by tenant", "Grants an hour"}
        + {"Ready standbys": {"": 0}, "Active daemon": {("east 127.0.0.1:" + env.STANDBY): 1, ("west 127.0.0.1:" + env.WEST): 1}}'
    end waiter
    end west
    await_panels '{"Fabrics not served": {"": 1}, "Jobs with trees": {"": 3}}'
    end east2
    await_panels '{"Fabrics not served": {"": 2}}'
}
