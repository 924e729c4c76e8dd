#!/usr/bin/env bats
# The systemd units, read by systemd's own tools. tests/long/distribution runs them.
load ../helpers/common

setup() {
    command -v systemd-analyze >/dev/null || skip "systemd-analyze is not installed"
    PREFIX=$BUILD_DIR/prefix
    UNITS=("$PREFIX"/lib/systemd/system/*.service)
}

@test "systemd finds nothing wrong with the units" {
    run -0 systemd-analyze verify --man=no "${UNITS[@]}"
    assert_lacks "$output" slurm-sharp
}

@test "systemd rates each unit's exposure at 2.5 of 10 or less" {
    local unit
    systemd-analyze --help | grep -q -- --offline || skip "this systemd cannot rate a unit offline"
    for unit in "${UNITS[@]}"; do
        systemd-analyze security --offline=yes --threshold=25 "$unit"
    done
}

@test "each unit waits for readiness, has a watchdog, and runs as a user that exists after installation" {
    local unit user
    mkdir "$BATS_TEST_TMPDIR/etc"
    systemd-sysusers --root="$BATS_TEST_TMPDIR" - <"$PREFIX/lib/sysusers.d/slurm-sharp.conf"
    for unit in "${UNITS[@]}"; do
        grep -qx Type=notify "$unit"
        grep -q ^WatchdogSec= "$unit"
        user=$(sed -n 's/^User=//p' "$unit")
        [[ $user == slurm ]] || grep "^$user:" "$BATS_TEST_TMPDIR/etc/passwd"
    done
}

@test "the daemon may write where its settings point by default" {
    local writable state socket
    writable="$(sed -n 's/^ReadWritePaths=//p' "$PREFIX"/lib/systemd/system/slurm-sharp-am.service.d/*) "
    state=$(sharp_am -c - | sed -n 's/^persistent_dir //p')
    socket=$(sharp_am -c - | sed -n 's/^unix_socket //p')
    assert_contains "$writable" "-$state "
    assert_contains "$writable" "-${socket%/*} "
}

@test "the RPM spec has the programs' version" {
    assert_equal "sharp_am (slurm-sharp) $(sed -n 's/^Version: *//p' "$SOURCE_DIR/packaging/slurm-sharp.spec")" \
        "$(sharp_am --version)"
}
