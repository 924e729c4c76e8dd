# shellcheck shell=bash
# A step that checks sums in the background. $SOAK names its output; set it for a second one.

start_soak() {
    SOAK=${SOAK:-$BATS_TEST_TMPDIR/soak}
    in_lab srun --sharp=required "$@" "$BUILD_DIR/bin/soft_soak" "$SOAK.stop" >"$SOAK" 2>&1 3>&- &
    wait_for 30 soak_is_past 0 || fail "$(<"$SOAK")"
}

soak_rounds() { grep -cs '^round' "$SOAK" || true; }
soak_is_past() { (($(soak_rounds) + 0 > $1)); }
soak_goes_on() { wait_for 20 soak_is_past $(($(soak_rounds) + 6)) || fail "$(tail "$SOAK")"; }
soak_says() { [[ $(grep -c "$2" "$SOAK") == "$1" ]]; }

# end_soak RANKS LOST_RAILS
end_soak() {
    touch "$SOAK.stop"
    wait_for 20 soak_says "$1" 'every sum was right' || fail "$(tail "$SOAK")"
    assert_contains "$(grep '^round' "$SOAK" | tail -n 1)" "lost rails $2"
}
