# shellcheck shell=bash disable=SC2154  # bats sets $output and $status
# For every bats file. The programs under test are on PATH.
bats_require_minimum_version 1.5.0

# shellcheck disable=SC2034 # the tests use it
SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

assert_equal() { [[ $1 == "$2" ]] || fail "expected: $2" "     got: $1"; }
assert_status() { [[ $status == "$1" ]] || fail "expected status $1, got $status:" "$output"; }
assert_contains() { [[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"; }
assert_lacks() { [[ $1 != *"$2"* ]] || fail "expected not to find: $2" "in: $1"; }

# A command that fails inside "$(...)" in an argument fails no test, and its empty output lacks every
# text. So the next three run the command themselves, and heed its status.

# assert_prints_nothing COMMAND...
assert_prints_nothing() {
    local printed
    printed=$(set -o pipefail && "$@") || fail "failed: $*" "$printed" || return
    assert_equal "$printed" ''
}

# assert_never_prints TEXT COMMAND...
assert_never_prints() {
    local printed
    printed=$(set -o pipefail && "${@:2}") || fail "failed: ${*:2}" "$printed" || return
    assert_lacks "$printed" "$1"
}

# assert_no_match GREP_ARGUMENT...: a file that cannot be read is a failure too.
assert_no_match() {
    local found result=0
    found=$(grep "$@") || result=$?
    ((result == 1)) || fail "expected no match, but grep $* gave status $result:" "$found"
}

# json_is FILTER [JQ_OPTION]...: of the JSON on standard input. With no input, as from a daemon that
# is down, jq 1.6's -e alone would succeed.
json_is() { jq -en "${@:2}" "input | ($1)" >/dev/null; }

# all_of COMMAND...: runs each, also after one has failed, and fails if any did. A teardown needs it,
# since bats turns errexit off there and heeds only the last command.
all_of() {
    local step result=0
    for step; do "$step" || result=1; done
    return $result
}

# logs_lack PATTERN FILE...: fails, and shows the place, if one of the files that exist has it.
logs_lack() {
    local found
    found=$(grep -saHE -A12 -- "$1" "${@:2}") || true
    [[ -z $found ]] || fail "a log must not have /$1/:" "$found"
}

# shellcheck disable=SC2034 # the other helpers use it
SANITIZER_REPORT='Sanitizer|runtime error'

# wait_for SECONDS COMMAND...: until the command succeeds.
wait_for() {
    local deadline=$((${EPOCHREALTIME/[.,]/} + $1 * 1000000))
    shift
    until "$@"; do
        ((${EPOCHREALTIME/[.,]/} < deadline)) || fail "timed out waiting for: $*" || return
        sleep 0.05
    done
}

# Sets DATA to the directory of public fabrics and traces, which the project does not ship.
need_data() {
    DATA=${SHARP_TEST_DATA-}
    [[ -n $DATA && -d $DATA/fabrics ]] || skip "no public fabrics and traces: set SHARP_TEST_DATA"
}

# recipe PAGE WORD: the first block of code in docs/PAGE that has the word, as the reader would copy it.
recipe() {
    awk -v word="$2" '/^```/ { if (inside && index(block, word)) { printf "%s", block; found = 1; exit }
                               inside = !inside; block = ""; next }
                      inside { block = block $0 "\n" }
                      END { exit !found }' "$SOURCE_DIR/docs/$1"
}
