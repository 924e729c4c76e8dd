# shellcheck shell=bash
# For the tests on ibsim. Their jobs are another cluster's, which the lab's watcher leaves alone.

# The sanitizers must put up with ibsim's preloaded library, and with libibnetdisc's leak.
sim_up() {
    printf 'interceptor_via_lib:libumad2sim.so\n' >"$BATS_FILE_TMPDIR/asan"
    printf 'leak:libibnetdisc.so\n' | cat "$SOURCE_DIR/tests/helpers/leaks.supp" - >"$BATS_FILE_TMPDIR/lsan"
    export ASAN_OPTIONS=verify_asan_link_order=0:suppressions=$BATS_FILE_TMPDIR/asan
    export LSAN_OPTIONS=suppressions=$BATS_FILE_TMPDIR/lsan:print_suppressions=0
    command -v sharp_discover >/dev/null || skip "built without rdma-core"
    lab_up --fabric ibsim --set driver=advisory "$@"
}

# request OP JOB MEMBERS: the connection stays open until the reply, as a reserve needs.
request() {
    local line="{\"v\":1,\"op\":\"$1\",\"cluster\":\"c\",\"job\":\"$2\",\"stamp\":1,$3}"
    # shellcheck disable=SC2016
    in_lab bash -c 'coproc socat - UNIX-CONNECT:/run/sharp-lab/sharp_am.sock
        echo "$0" >&"${COPROC[1]}"; grep -m1 -v "\"working\"" <&"${COPROC[0]}"' "$line"
}

# reserve JOB HOSTS [WORDS]: prints "granted", or the reason.
reserve() {
    request reserve "$1" "\"uid\":1000,\"user\":\"u\",\"hosts\":\"$2\",\"words\":\"${3:-preferred}\"" |
        jq -r '.reason // .status // .message'
}

release() { request release "$1" '"cause":"test"' >/dev/null; }
is_granted_anew() { [[ $(reserve "${EPOCHREALTIME//[.,]/}" "$1") == granted ]]; }
trees_of() { job_json "$1" | jq -c .trees; }
cables_in_use() {
    in_lab sharp_cmd jobs --json |
        jq -r '.jobs[].trees[].links[] | "\(.child):\(.child_port)", "\(.parent):\(.parent_port)"'
}

fabric_is() { in_lab sharp_cmd fabric --json "${@:2}" | json_is "$1"; }
await_fabric() { wait_for 20 fabric_is "$1" --refresh; }
status_is() { in_lab sharp_cmd status --json | json_is "$1"; }
changes() { sed -n 's/^[^ ]* the fabric changed: //p' "$SHARP_LAB_DIR/log/sharp_am.out"; }
