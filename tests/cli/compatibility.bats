#!/usr/bin/env bats
# What a release has stored opens in this one, and programs keep working with the libraries. The
# states in tests/compat are recordings: add to them, and change none.
# shellcheck disable=SC2016,SC2154
load ../helpers/daemon
load ../helpers/charges

setup() {
    COMPAT=$SOURCE_DIR/tests/compat
    daemon_prepare
    cp "$COMPAT/fabric.ibnetdiscover" fabric
}
teardown() { daemon_stop; }

@test "a state file of format 1 opens whole, and its key still proves its grant" {
    mkdir -p state/of/am
    cp "$COMPAT/state-1.db" state/of/am/state.db
    daemon_start
    local expected challenge grant proof reply
    expected=$(cat "$COMPAT/state-1.json")
    assert_books_have "$expected"
    assert_equal "$(status_of reserve 3 10)" ended
    # Its words name no type, which then meant any.
    ask "$(message verdict 1 1)" | json_is '.any'

    grant=$(jq -r .granted.grant <<<"$expected")
    coproc APP { exec socat - UNIX-CONNECT:am.sock 3>&-; }
    echo '{"v":1,"op":"challenge"}' >&"${APP[1]}"
    read -r -t 20 challenge <&"${APP[0]}"
    proof=$(printf 'attach %s %s' "$grant" "$(jq -r .challenge <<<"$challenge")" |
        openssl dgst -sha256 -r -hmac "$(jq -r .granted.key <<<"$expected")")
    echo "{\"v\":1,\"op\":\"attach\",\"grant\":\"$grant\",\"proof\":\"${proof%% *}\",\"host\":\"n1\"}" >&"${APP[1]}"
    read -r -t 20 reply <&"${APP[0]}"
    assert_equal "$(jq -c '[.ok, .trees[].hca]' <<<"$reply")" '[true,"mlx5_0:1","mlx5_1:1"]'
}

@test "format 1 keeps its sums, bills running jobs from their start, and is migrated only once" {
    install -D -m 600 "$COMPAT/state-1.db" state/of/am/state.db
    use_clock "$(date -ud "@$((1798197598 + 3600))" '+%F %T')"
    for _ in 1 2; do
        daemon_start
        report | json_is '(.is_whole | not) and .whole_since == 1798197598 + 3600 and
            (.totals | .grants == 3 and .refusals == 1 and (.tree_ms / 3600000 | round) == 6)'
        sharp_cmd history --tree-hours --json |
            json_is '[.usage[] | [.cluster, .tenant, .grants, .refusals]] == [["c", "a", 3, 0], ["c", "b", 0, 1]]'
        daemon_stop
    done
    assert_equal "$(sqlite3 state/of/am/state.db 'PRAGMA user_version')" 2
}

@test "a state file of format 2 opens whole" {
    install -D -m 600 "$COMPAT/state-2.db" state/of/am/state.db
    use_clock '2026-12-30 09:00:00'
    daemon_start
    assert_recording_of_format_2_is_whole "$COMPAT/state-2.json"
}

@test "the libraries keep the interface of their baselines" {
    local baseline
    [[ $(uname -m) == x86_64 ]] || skip "the baselines are for x86-64"
    for baseline in "$COMPAT"/*.abi; do
        abidiff --no-added-syms --fail-no-debug-info --drop-private-types \
            --headers-dir2 "$BUILD_DIR/prefix/include" --headers-dir2 "$BUILD_DIR/prefix/lib/slurm-sharp/sharp/include" \
            --suppressions "$COMPAT/growing-structs.suppr" \
            "$baseline" "$(find "$BUILD_DIR/prefix/lib" -name "$(basename "$baseline" .abi).so")"
    done
}
