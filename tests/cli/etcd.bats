#!/usr/bin/env bats
# store etcd, against one real member on loopback that demands a client certificate.
# sanitizers: yes
# shellcheck disable=SC2154
load ../helpers/daemon

certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /O=test \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.pem" 2>/dev/null
}

ctl() { ETCDCTL_API=3 no_proxy='*' etcdctl --endpoints "$URL" --cacert etcd.pem --cert etcd.pem --key etcd.key "$@"; }

setup() {
    local port=$((32000 + SRANDOM % 700))
    daemon_prepare
    certify etcd
    URL=https://127.0.0.1:$port
    no_proxy='*' etcd --data-dir etcd.data --listen-client-urls "$URL" --advertise-client-urls "$URL" \
        --listen-peer-urls http://127.0.0.1:0 --heartbeat-interval 10 --election-timeout 50 \
        --cert-file etcd.pem --key-file etcd.key --client-cert-auth --trusted-ca-file etcd.pem &>etcd.log 3>&- &
    ETCD=$!
    printf '%s\n' "etcd_endpoints $URL" 'etcd_ca_file etcd.pem' 'etcd_cert_file etcd.pem' 'etcd_key_file etcd.key' \
        'etcd_lease 2' >>am.cfg
    wait_for 20 ctl endpoint health &>/dev/null
}

etcd_stop() { kill "$ETCD" && { wait "$ETCD" || true; }; }
teardown() { all_of daemon_stop etcd_stop; }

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
    run -1 sharp_am -O am.cfg --move-state etcd --etcd_cert_file '' --etcd_key_file ''
    assert_contains "$output" "etcd at $URL"
}

@test "a recorded etcd of format 1 opens whole" {
    local compat=$SOURCE_DIR/tests/compat
    cp "$compat/fabric.ibnetdiscover" fabric
    put_pairs <"$compat/etcd-1.jsonl"
    daemon_start --store etcd
    assert_books_have "$(<"$compat/etcd-1.json")"
    assert_equal "$(status_of reserve 3 10)" ended
    ask "$(message verdict 1 1)" | json_is '.any'
    assert_equal "$(sharp_cmd mode)" $'observe\nenforced in partitions: gpu'
    assert_equal "$(<state/of/am/ufm_id_prefix)" east
    sharp_cmd backup "$PWD/copy.db"
    assert_equal "$(sqlite3 copy.db "select name from records where kind in ('pkey', 'reservation') order by kind")" $'0x5a\nr1'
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

@test "etcd's history is compacted" {
    daemon_start --store etcd
    for ((job = 0; job < 1100; job++)); do job_request release $job ''; done |
        socat -t 30 - "UNIX-CONNECT:$SHARP_AM_ADDRESS" >/dev/null
    run ! ctl get /slurm-sharp/format --rev 5
    assert_contains "$output" compacted
}
