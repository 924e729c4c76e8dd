#!/usr/bin/env bats
# Input past a stated limit gets a quick refusal that names it, within a cap on memory and time.
# shellcheck disable=SC2016
load ../helpers/tenants

HUGE_LIST='n[1-4000000000]'

repeat() { head -c "$2" /dev/zero | tr '\0' "$1"; }

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    repeat x 80000000 >long
    repeat '[' 1000000 >brackets
    { printf '{"a":' && cat brackets && echo; } >nested
    truncate -s 300M large
    chmod 600 long brackets large
}

setup() {
    ! ldd "$(command -v sharp_am)" | grep -q libasan || skip "ASan cannot start under a cap on address space"
    am_prepare
    ln -s "$BATS_FILE_TMPDIR"/{long,brackets,nested,large} .
    printf 'JobID|Start|End|NodeList\n1|0|10|n[1-2]\n' >trace
}
teardown() { am_down; }

# refuses PATTERN COMMAND...: with 256 MiB, two seconds of CPU, and a message of a few lines at most.
refuses() {
    run bash -c 'ulimit -v 262144 -t 2 && exec timeout 20 "$@"' capped "${@:2}"
    # shellcheck disable=SC2053
    [[ $status == [12] && $output == *$1* && ${#output} -lt 2000 ]] ||
        fail "status $status from: ${*:2:9}" "${output:0:400}" "expected: $1"
}

# every_reader_refuses FILE PATTERN
every_reader_refuses() {
    local key check=(sharp_am -O /dev/null --check --topology_file fabric)
    for key in topology_file host_map_file ignore_host_guids_file fabric_virt_file partitions_file; do
        refuses "$2" "${check[@]}" "--$key" "$1"
    done
    refuses "$2" "${check[@]}" --rest_port 1 --rest_tokens_file "$1"
    refuses "$2" "${check[@]}" --driver ufm --ufm_url http://127.0.0.1:1 --ufm_token_file "$1" --persistent_dir state
    refuses "$2" sharp_cmd replay "$1" --topology fabric
}

every_settings_reader_refuses() {
    refuses "$2" sharp_am -O "$1" --check
    refuses "$2" sharp_an -O "$1" -c -
    ! command -v sharp_slurm >/dev/null || refuses "$2" sharp_slurm settings --conf "$1"
}

daemon_up_capped() {
    AM=(env MALLOC_ARENA_MAX=1 bash -c 'ulimit -v 393216 -t 10 && exec "$@"' capped "${AM[@]}")
    rest_up
}

refusal() { timeout 20 socat -t 20 - UNIX-CONNECT:am.sock | grep -v '"working"' | jq -r '"\(.error): \(.message)"'; }
post() {
    curl -sS --noproxy '*' -m 20 -w ' %{http_code}' -H "Authorization: Bearer $ADMIN" --data-binary @- \
        "http://127.0.0.1:$PORT/$1"
}

@test "every reader of files refuses a line of 80 MB" {
    every_reader_refuses long 'long:1: the line is longer than 1048576 bytes'
    every_settings_reader_refuses long 'long:1: the line is longer than 1048576 bytes'
    refuses 'line 1: longer than 2097152 bytes' sharp_cmd plan long --topology fabric
}

@test "every reader of files refuses one of 300 MiB" {
    every_reader_refuses large 'large: it is larger than 256 MiB'
    every_settings_reader_refuses large 'large: it is larger than 256 MiB'
}

@test "a file that never ends is refused, and a line of terminal codes is not read in part" {
    refuses '/dev/zero:1: not a text file' sharp_cmd fabric --topology /dev/zero
    { cat fabric && repeat '\033' 5000000; } >codes
    refuses 'codes: a line is longer than' sharp_cmd fabric --topology codes
}

@test "every reader of files refuses a million open brackets" {
    every_reader_refuses brackets brackets
    refuses 'line 1: not a JSON object: nesting too deep' sharp_cmd plan nested --topology fabric
    { printf 'rail_adapters ' && cat brackets; } >am.cfg
    refuses rail_adapters sharp_am -O am.cfg --check --topology_file fabric
    { printf '2|0|10|' && cat brackets; } >>trace
    refuses 'trace:3: bad host list' sharp_cmd replay trace --topology fabric
}

@test "every reader of host lists refuses four thousand million hosts" {
    local list
    for list in "$HUGE_LIST" 'a[1-9999]b[1-9999]c[1-9999]'; do
        echo "{\"op\":\"reserve\",\"job\":\"1\",\"hosts\":\"$list\"}" >requests
        refuses 'more than 65536 hosts' sharp_cmd plan requests --topology fabric
        printf 'JobID|Start|End|NodeList\n1|0|10|%s\n' "$list" >trace
        refuses 'trace:2: *more than 65536 hosts' sharp_cmd replay trace --topology fabric
        refuses 'rail_adapters*more than' sharp_cmd fabric --topology fabric --set "rail_adapters=$list"
    done
}

@test "--sharp's words are refused past their limits" {
    local replay=(sharp_cmd replay trace --topology fabric --sharp)
    refuses 'rails*64' "${replay[@]}" rails=65
    refuses 'groups*32768' "${replay[@]}" groups=4000000000
    refuses 'hcas*511' "${replay[@]}" "hcas=$(repeat a 512)"
    refuses 'longer than 639' "${replay[@]}" "$(repeat '[' 100000)"
}

@test "the daemon refuses requests past their limits, and goes on serving" {
    local op
    daemon_up_capped
    assert_equal "$(refusal <long)" 'too_large: a request may be at most 1048576 bytes long'
    assert_contains "$(refusal <nested)" 'malformed: too many values'
    assert_contains "$(head -c 100 nested | refusal)" 'malformed: not a JSON object: nesting too deep'
    assert_contains "$({ printf '{"a":[' && yes '{},' | head -n 300000 | tr -d '\n' && echo '0]}'; } | refusal)" \
        'malformed: too many values: they would take more than 8 MiB'
    for op in why topology; do
        assert_contains "$(refusal <<<"{\"v\":1,\"op\":\"$op\",\"hosts\":\"$HUGE_LIST\"}")" 'more than 65536 hosts'
    done
    assert_contains "$(timeout 20 socat -t 1 - UNIX-CONNECT:am.sock,shut-none <<<"{\"v\":1,\"op\":\"reserve\",\"cluster\":\"c\",\
        \"job\":\"1\",\"stamp\":1,\"uid\":1,\"user\":\"u\",\"hosts\":\"$HUGE_LIST\"}"; sharp_cmd history)" 'more than 65536 hosts'
    sharp_cmd why 'n[1-2]'
}

@test "a request may be exactly as long as the limit says" {
    daemon_up_capped
    padded() { printf '{"v":1,"op":"x"' && repeat ' ' $(($1 - 17)) && echo '}'; }
    assert_contains "$(padded 1048576 | refusal)" unknown_op
    assert_contains "$(padded 1048577 | refusal)" too_large
}

@test "REST refuses bodies past their limits, and goes on serving" {
    daemon_up_capped
    assert_contains "$(post api/v1/dry-run <long)" ' 413'
    assert_contains "$(post api/v1/dry-run <nested)" 'nesting too deep'
    assert_contains "$(post api/v1/dry-run <<<"{\"hosts\":\"$HUGE_LIST\"}")" 'more than 65536 hosts'
    assert_contains "$(post ufmRest/app/sharp/resources <<<"{\"app_id\":\"a\",\"hosts_names\":\"$HUGE_LIST\"}")" \
        'more than 65536 hosts'
    assert_contains "$(post api/v1/dry-run <<<'{"hosts":"n[1-2]"}')" ' 200'
}
