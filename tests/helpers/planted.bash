# shellcheck shell=bash disable=SC2154
# Runs a test that has a planted fault under a bats of its own, to see that a helper's guard fails it.

# planted HELPER LINE...: the lines are a bats file, after the one that loads that helper.
planted() {
    local file=$BATS_TEST_TMPDIR/planted.bats
    printf '%s\n' "load '$SOURCE_DIR/tests/helpers/$1'" "${@:2}" >"$file"
    run env -i PATH="$PATH" HOME="$HOME" BUILD_DIR="$BUILD_DIR" "$BATS_ROOT/bin/bats" --tap "$file" 3>&-
}

# planted_test BODY: a test that passes by itself, so that only its teardown can fail it.
planted_test() { printf '@%s planted {\n%s\ntouch %q\n}\n' test "$1" "$BATS_TEST_TMPDIR/completed"; }

# was_caught MESSAGE
was_caught() {
    rm "$BATS_TEST_TMPDIR/completed" || fail "the planted test failed before its teardown:" "$output"
    assert_status 1
    assert_contains "$output" "$1"
}
