# shellcheck shell=bash disable=SC2016,SC2034
# For the tests of the word measure.

# build_profiled PATH: a program that calls the profiler plugin as NCCL does.
build_profiled() { cc -I"$SOURCE_DIR" -o "$1" "$SOURCE_DIR/tests/helpers/profiled.c" -ldl; }

ask_history() {
    if [[ -n ${SHARP_LAB_DIR-} ]]; then in_lab sharp_cmd history "$@"; else sharp_cmd history "$@"; fi
}

# counts JOB: of each grant, oldest first: collectives and bytes on SHARP, those off it, and flags.
counts() {
    ask_history --json --job "$1" | jq -r '[.events[].evidence // empty | [.sharp_collectives, .sharp_bytes,
        .other_collectives, .other_bytes, (to_entries[] | select(.value == true).key)] | join(" ")] | reverse | join("; ")'
}
counts_are() { [[ $(counts "$1") == "$2" ]]; }
await_counts() { wait_for 60 counts_are "$@" || fail "they are: $(counts "$1")"; }

# measured GRANT KEY SOURCE EVIDENCE_MEMBERS: without a lab. Prints whether it is saved, or the error.
measured() {
    ask "{\"v\":1,\"op\":\"measured\",\"grant\":\"$1\",\"key\":\"$2\",\"source\":$3,\"evidence\":{\"reported\":true,$4}}" |
        jq -r '.error // .saved'
}
is_saved() { [[ $(measured "$@") == true ]]; }

# uses_are USED UNUSED: the daemon's counters, without a lab.
uses_are() {
    [[ $(ask '{"v":1,"op":"telemetry"}' | jq -r '.. | select(.history_use_used?) | "\(.history_use_used) \(.history_use_unused)"') == "$1 $2" ]]
}

# grant_measured JOB STAMP [MEMBERS]: without a lab. Sets GRANT and KEY.
grant_measured() {
    assert_equal "$(status_of reserve "$1" "$2" "words: \"measure\"${3:+, $3}")" granted
    read -r GRANT KEY < <(ask "$(message verdict "$1" 1 'with_key: true')" | jq -r '"\(.grant) \(.key)"')
    SECRETS+=("$KEY")
}
