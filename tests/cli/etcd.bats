#!/usr/bin/env bats
# store etcd, against one real member on loopback that demands a client certificate.
# sanitizers: long
# shellcheck disable=SC2034,SC2154
load ../helpers/daemon
load ../helpers/charges

# certify NAME [SUBJECT [OPTION...]]: also valid for a daemon whose clock is that of a recording.
certify() {
    faketime 2020-01-01 openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 36500 -subj "${2-/O=test}" \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.pem" "${@:3}" 2>/dev/null
}

ctl() { ETCDCTL_API=3 no_proxy='*' etcdctl --endpoints "$URL" --cacert etcd.pem --cert etcd.pem --key etcd.key "$@"; }

# etcd_start [OPTION...]
etcd_start() {
    no_proxy='*' etcd --data-dir etcd.data --listen-client-urls "$URL" --advertise-client-urls "$URL" \
        --listen-peer-urls http://127.0.0.1:0 --heartbeat-interval 10 --election-timeout 50 --bcrypt-cost 4 \
        --cert-file etcd.pem --key-file etcd.key --client-cert-auth --trusted-ca-file etcd.pem "$@" &>etcd.log 3>&- &
    ETCD=$!
    wait_for 20 ctl endpoint health &>/dev/null
}

setup() {
    daemon_prepare
    certify etcd
    URL=https://127.0.0.1:$((32000 + SRANDOM % 700))
    printf '%s\n' "etcd_endpoints $URL" 'etcd_ca_file etcd.pem' 'etcd_cert_file etcd.pem' 'etcd_key_file etcd.key' \
        'etcd_lease 2' >>am.cfg
    etcd_start
}

etcd_stop() { kill "$ETCD" && { wait "$ETCD" || true; }; }
teardown() { all_of second_stop daemon_stop etcd_stop; }

# second_start [--KEY VALUE]...: a daemon with a socket and a directory of its own.
second_start() {
    "${AM[@]}" --store etcd --unix_socket ./second.sock --persistent_dir second "$@" &>second.log 3>&- &
    SECOND=$!
}

second_stop() {
    local pid=${SECOND-}
    SECOND=''
    [[ -z $pid ]] || { kill "$pid" && wait "$pid" && logs_lack "$SANITIZER_REPORT" second.log; }
}

second_says() { [[ $(sharp_cmd status --am ./second.sock 2>&1) == *"$1"* ]]; }
status_says() { [[ $(sharp_cmd status) == *"$1"* ]]; }
await_second() { wait_for 10 second_says "$1" || fail "$(<second.log)"; }

# is_told TEXT [--KEY VALUE]...: what a daemon with those settings says.
is_told() {
    second_start "${@:2}"
    await_second "$1"
    second_stop
}

revision() { ctl get /none -w json | jq .header.revision; }
trees() { sharp_cmd jobs --json "$@" | jq -c '[.jobs[].trees]'; }
make_other_fabric() { sed 's/200000/300000/g' fabric >other; }

books() { { sharp_cmd jobs --json && sharp_cmd tenants --json && sharp_cmd history --json; } | jq -cS . | md5sum; }
grant() { am_call reserve "$1" "\"uid\":1,\"user\":\"u\",\"account\":\"a\",\"hosts\":\"$2\"" | json_is '.status == "granted"'; }
keys() { ctl get --prefix --keys-only "/slurm-sharp/$1" | grep -ac . || true; }

# Each line of input has a key and a value in base64. Keys hold a zero byte, which etcdctl's command line cannot.
put_pairs() {
    local pair
    while read -r pair; do
        curl -fsS --noproxy '*' --cacert etcd.pem --cert etcd.pem --key etcd.key -d "$pair" "$URL/v3/kv/put" >/dev/null
    done
}

@test "settings that cannot work are named, and a daemon without its certificate says why it waits" {
    run -2 sharp_am -O am.cfg --check --store etcd --etcd_endpoints http://etcd.example.org:2379
    assert_contains "$output" 'must start with https://'
    run -2 sharp_am -O am.cfg --check --store etcd --etcd_login_file /dev/null
    assert_contains "$output" 'USER:PASSWORD'
    certify stranger /O=stranger
    is_told 'it refuses our certificate' --etcd_cert_file '' --etcd_key_file ''
    is_told 'its certificate is not accepted' --etcd_ca_file stranger.pem
    is_told 'etcd_key_file cannot be used' --etcd_key_file stranger.key
}

@test "a drain outlasts a takeover" {
    daemon_start --store etcd
    sharp_cmd drain n1/mlx5_1 --reason flapping
    second_start
    await_second standby
    daemon_stop
    await_second 'Drained: adapter n1/mlx5_1'
    run -1 sharp_cmd why --am ./second.sock 'n[1-2]' --sharp required
    assert_contains "$output" 'is drained (flapping)'
}

@test "a recorded etcd of format 1 opens whole" {
    local compat=$SOURCE_DIR/tests/compat
    cp "$compat/fabric.ibnetdiscover" fabric
    put_pairs <"$compat/etcd-1.jsonl"
    make_other_fabric
    is_told "another fabric's" --topology_file other
    daemon_start --store etcd
    assert_books_have "$(<"$compat/etcd-1.json")"
    assert_equal "$(status_of reserve 3 10)" ended
    ask "$(message verdict 1 1)" | json_is '.any'
    assert_equal "$(sharp_cmd mode)" $'observe\nenforced in partitions: gpu'
    assert_equal "$(<state/of/am/ufm_id_prefix)" east
    sharp_cmd backup "$PWD/copy.db"
    assert_equal "$(sqlite3 copy.db "select name from records where kind in ('pkey', 'reservation') order by kind")" $'0x5a\nr1'
    assert_equal "$(ctl get --print-value-only /slurm-sharp/format)" 2
}

@test "a recorded etcd of format 2 opens whole" {
    local compat=$SOURCE_DIR/tests/compat
    cp "$compat/fabric.ibnetdiscover" fabric
    put_pairs <"$compat/etcd-2.jsonl"
    use_clock '2026-12-30 09:00:00'
    daemon_start --store etcd
    assert_recording_of_format_2_is_whole "$compat/etcd-2.json"
}

@test "a stored name that is not UTF-8 does not keep the state from opening" {
    ctl put /slurm-sharp/format 1
    jq -nc --arg key "$(printf '/slurm-sharp/records/history/0000000000000001\x00000000' | base64 -w0)" \
        --arg value "$(printf '{"entry":{"time":1,"event":"granted","job":"1","tenant":"caf\xe9"}}' | base64 -w0)" \
        '{$key, $value}' | put_pairs
    daemon_start --store etcd
    sharp_cmd history --json | json_is '.events[0].tenant == "caf\ufffd"'
}

@test "a state of format 1 moves to etcd and back whole, with UFM's prefix" {
    cp "$SOURCE_DIR/tests/compat/fabric.ibnetdiscover" fabric
    install -D -m 600 "$SOURCE_DIR/tests/compat/state-1.db" state/of/am/state.db
    echo east >state/of/am/ufm_id_prefix
    daemon_start
    before=$(books)
    daemon_stop
    rows=$(sqlite3 state/of/am/state.db 'select * from records order by kind, name')
    sharp_am -O am.cfg --move-state etcd
    daemon_start --store etcd --persistent_dir elsewhere
    assert_equal "$(books)" "$before"
    assert_equal "$(<elsewhere/ufm_id_prefix)" east
    run -1 sharp_am -O am.cfg --move-state sqlite
    assert_contains "$output" 'stop every sharp_am first'
    daemon_stop
    sharp_am -O am.cfg --move-state sqlite
    assert_equal "$(sqlite3 state/of/am/state.db 'select * from records order by kind, name')" "$rows"
    assert_equal "$(keys records)" 0
}

@test "a grant larger than etcd's largest request is saved, restored and backed up" {
    sharp_cmd generate fat-tree --hosts 4096 --rails 8 --hosts-per-leaf 32 >fabric
    daemon_start --store etcd
    grant 1 'n[1-4096]'
    (($(keys records/grant) > 3))
    assert_equal "$(keys staged)" 0
    before=$(books)
    sharp_cmd backup copy
    daemon_kill
    daemon_start --store etcd
    assert_equal "$(books)" "$before"
    release 1
    has_no_grant() { [[ $(keys records/grant) == 0 ]]; }
    wait_for 10 has_no_grant
    daemon_stop
    cp copy state/of/am/state.db
    daemon_start
    assert_equal "$(books)" "$before"
}

@test "a commit that was cut short counts whole if it was committed, and else not at all" {
    stage() {
        curl -sS --noproxy '*' --cacert etcd.pem --cert etcd.pem --key etcd.key "$URL/v3/kv/put" -o /dev/null -d "$(jq -n \
            --arg key "$(printf '/slurm-sharp/staged/job/c/7\x00000000' | base64 -w0)" \
            '{$key, value: ({cluster: "c", job: "7", released: 9e15} | tojson | sub("9e\\+15"; "9000000000000000") | @base64)}')"
    }
    stage
    daemon_start --store etcd
    assert_equal "$(keys staged) $(keys records/job)" '0 0'
    daemon_stop
    stage
    ctl put /slurm-sharp/committed ''
    daemon_start --store etcd
    assert_equal "$(keys staged) $(keys records/job)" '0 1'
}

@test "etcd refuses the commit of a daemon whose election is gone, before that has noticed" {
    daemon_start --store etcd
    grant 1 'n[1-2]'
    printf '%s\n' '' 'del /slurm-sharp/leader' '' '' | ctl txn >/dev/null
    ctl put /slurm-sharp/leader another >/dev/null
    run ! grant 2 'n[3-4]'
    assert_equal "$(keys records/grant)" 1
    wait_for 10 am_said 'no longer active'
}

@test "a signal that comes while a daemon steps down does not kill it" {
    daemon_start --store etcd --log_verbosity 2
    while kill -HUP "$DAEMON" && [[ ! -e enough ]]; do sleep 0.001; done 3>&- &
    ctl del /slurm-sharp/leader >/dev/null
    ctl put /slurm-sharp/leader another >/dev/null
    run ! grant 1 'n[1-2]'
    stands_by() { am_call held 1 '' | json_is '.error == "standby"'; }
    wait_for 10 stands_by
    touch enough
    wait $!
}

@test "another program's history stays, and the status says when nobody compacts" {
    ctl put /other first
    old=$(revision)
    ctl put /other second
    daemon_start --store etcd
    for ((job = 0; job < 1100; job++)); do job_request release $job ''; done |
        socat -t 30 - "UNIX-CONNECT:$SHARP_AM_ADDRESS" >/dev/null
    wait_for 10 status_says 'nobody has compacted'
    assert_equal "$(ctl get /other --rev "$old" --print-value-only)" first
    daemon_stop
    ctl compact "$(revision)"
    daemon_start --store etcd
    second_start
    wait_for 10 am_is '.etcd.standbys | length == 1'
    am_is '.etcd.uncompacted == false'
}

@test "a missing gateway, and one that etcd does not admit, are named" {
    etcd_stop
    etcd_start --enable-grpc-gateway=false
    is_told 'no JSON gateway'
    etcd_stop
    certify server /O=server -CA etcd.pem -CAkey etcd.key -addext extendedKeyUsage=serverAuth
    etcd_start --cert-file server.pem --key-file server.key
    is_told 'its own --cert-file must allow clientAuth'
}

@test "with authentication on, a role for our prefix will do, and each refusal is named" {
    ctl user add root:made-up
    ctl user grant-role root root
    ctl user add sharp:made:up
    ctl role add sharp
    ctl role grant-permission sharp --prefix readwrite /slurm-sharp/
    ctl user grant-role sharp sharp
    ctl --user root:made-up auth enable
    printf '# USER:PASSWORD\n\nsharp:made:up \n' >login
    echo sharp:wrong >wrong
    certify named /CN=sharp -CA etcd.pem -CAkey etcd.key
    is_told 'so set etcd_login_file'
    is_told 'correct etcd_login_file' --etcd_login_file wrong
    is_told 'needs a role' --etcd_login_file login --etcd_prefix /theirs/
    is_told 'without a CN' --etcd_login_file login --etcd_cert_file named.pem --etcd_key_file named.key
    SECRETS=(made:up)
    daemon_start --store etcd --etcd_login_file login
    grant 1 'n[1-2]'
    # A new password ends every login.
    echo sharp:another >login
    ctl --user root:made-up user passwd sharp --interactive=false <<<another
    grant 2 'n[3-4]'
}

@test "at a full quota the daemon stays active, names the cause, and saves again once there is room" {
    etcd_stop
    etcd_start --quota-backend-bytes 1000000
    daemon_start --store etcd
    grant 1 'n[1-2]'
    head -c 1200000 /dev/zero >large
    run ! ctl put /other <large
    assert_contains "$(ask "$(message reserve 2 1 'hosts: "n[3-4]"')")" 'quota is full'
    status_says 'quota is full'
    run ! status_says persistent_dir
    ctl alarm disarm
    wait_for 10 am_is .saving
    grant 3 'n[3-4]'
    run ! am_said 'no longer active'
}

@test "a standby is ready only with the active daemon's fabric, and never takes a running job's tree" {
    local port=$((20000 + SRANDOM % 12000)) token=made-up-token-for-this-test
    get() { curl -sS --noproxy '*' -H "Authorization: Bearer $token" "http://127.0.0.1:$1"; }
    is_unready() {
        await_second "$1"
        wait_for 10 status_says "$1"
        get "$port/metrics" | grep -x 'sharp_am_standby_ready 0'
        get "$((port + 1))/metrics" | grep -x 'sharp_am_unready_standbys 1'
        run -1 sharp_cmd doctor --stage daemon
        assert_contains "$output" 'fault    standby'
    }
    (umask 077 && echo "read-only $token" >tokens)
    cp fabric fabric.whole
    make_other_fabric
    daemon_start --store etcd --rest_tokens_file tokens --rest_port $((port + 1))
    grant 1 'n[7-8]'
    before=$(trees)
    second_start --topology_file theirs --rest_tokens_file tokens --rest_port "$port"
    is_unready 'cannot read theirs: No such file'
    cp fabric theirs
    wait_for 10 status_says 'stands by'
    assert_equal "$(get "$port/metrics" | grep -v '^#')" $'sharp_am_active 0\nsharp_am_standby_ready 1'
    assert_contains "$(get "$port/api/v1/jobs")" 'stands by'
    idle=$(revision)
    rm theirs && touch theirs
    is_unready 'not ready: theirs'
    cp other theirs
    is_unready "another fabric's"
    without 'n8 mlx5_1' >theirs
    is_unready differs
    # Only its changes of mind were written.
    (($(revision) - idle <= 6))
    daemon_stop
    await_second 'lacks parts of running jobs'
    run -1 sharp_cmd doctor --stage daemon --am ./second.sock
    assert_contains "$output" 'no daemon that answered is active'
    cp fabric theirs
    await_second driver
    assert_equal "$(trees --am ./second.sock)" "$before"
    get "$port/metrics" | grep -x 'sharp_am_active 1'
}

@test "a fabric may change while the daemon is down, but another fabric's state is refused" {
    cp fabric fabric.whole
    make_other_fabric
    daemon_start --store etcd
    daemon_stop
    is_told "another fabric's" --topology_file other
    daemon_start --store etcd
    grant 1 'n[1-2]'
    daemon_stop
    # The daemon that was active may lose a part that a job uses.
    without 'n1 mlx5_1' >fabric
    daemon_start --store etcd
    daemon_stop
    # Another may take over with more than that, and with the spine replaced.
    sed 's/2000002000000\([9a-f]\)/2000002000001\1/g' fabric.whole >replaced
    run ! cmp -s replaced fabric.whole
    second_start --topology_file replaced
    await_second driver
}

@test "the last trial and its alerts are kept in etcd" {
    daemon_start --store etcd
    wait_for 20 am_is .saving
    ask "$(message report_faults 1 0 'trial: true, places: ["all"]')" | json_is .ok
    ask "$(message set_trial 1 0 'verdict: "no_manager", manager: "absent"')" | json_is .ok
    daemon_stop
    daemon_start --store etcd --persistent_dir elsewhere
    wait_for 20 am_is '.last_trial.verdict == "no_manager" and .reported_faults[0].place == "all"'
}

@test "the alert rules tell a healthy standby from one that is not ready, and from no active daemon" {
    promtool test rules "$SOURCE_DIR/tests/fixtures/standby-alerts.yml"
}

@test "a node's report outlasts a takeover, and is no part of the fabric's identity" {
    daemon_start --store etcd
    wait_for 10 am_is .saving
    second_start
    await_second standby
    identity=$(ctl get --print-value-only /slurm-sharp/fabric)
    guid=$(grep -A1 '^Ca.*"n1 mlx5_0"' fabric | sed -n 's/^\[1\](\([0-9a-f]*\)).*/\1/p')
    ask "$(message report_node 1 1 "node: \"renamed\", facts: {ports: [{name: \"mlx5_0\", port: 1, guid: \"$guid\",
        link_layer: \"InfiniBand\", active: true}]}")" | json_is .ok
    wait_for 10 am_is .nodes.in_effect
    grant 1 renamed,n2
    assert_equal "$(ctl get --print-value-only /slurm-sharp/fabric)" "$identity"
    daemon_stop
    await_second 'driver advisory'
    assert_contains "$(sharp_cmd topology --am ./second.sock)" renamed
}
