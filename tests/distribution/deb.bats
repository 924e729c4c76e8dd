#!/usr/bin/env bats
# The life of the Debian packages on one machine. Each test goes on from the one before.
load common
load machine

# The second build is the next revision, and for another Slurm.
setup_file() {
    build_debs
    other_slurm "$WORK/slurm"
    DEB_BUILD_OPTIONS+=' noautodbgsym' DEB_REVISION=2 \
        logged deb "$SOURCE_DIR/packaging/build-deb" "$TARBALL" "$WORK/deb2" "$WORK/slurm"
    offer_debs "$WORK/deb1" 1
    offer_debs "$WORK/deb2" 2
    before_boot sh -c 'apt-get update && apt-get install -y -d /srv/1/*.deb'
    boot
}

teardown_file() { halt; }

@test "lintian finds no error and no warning" {
    lintian --allow-root --fail-on error,warning "$WORK"/deb1/*.changes
}

@test "only the plugin's package needs libslurm, and none needs Python or takes another's name" {
    local package
    for package in "$WORK"/deb1/*.deb; do
        run -0 dpkg-deb --field "$package" Depends
        [[ $package != *-dbgsym_* ]] || continue
        if [[ $package == */slurm-sharp-plugin-${SLURM_RELEASE}_* ]]; then
            [[ $output =~ libslurm[0-9] ]]
        else
            [[ ! $output =~ libslurm[0-9]|python ]]
        fi
        contents=$(dpkg-deb --contents "$package")
        assert_no_match -E '/(lib)?sharp(/|(_coll)?\.(so|pc))' <<<"$(grep -v /slurm-sharp/ <<<"$contents")"
    done
}

installed() { inside dpkg --get-selections '*slurm-sharp*' | awk -F'[:\t]' '{ print $1 }' | xargs; }

@test "one name brings what a node needs, and one what a controller needs; neither brings software switches" {
    start_slurm
    logged machine install_named 1 slurm-sharp-node
    assert_equal "$(installed)" "libslurm-sharp1 slurm-sharp slurm-sharp-node slurm-sharp-plugin-$SLURM_RELEASE"
    inside sh -c 'ldconfig -p | grep libnccl-profiler-slurm-sharp.so'
    logged machine install_named 1 slurm-sharp-controller
    assert_equal "$(installed)" "$(echo libslurm-sharp1 slurm-sharp{,-controller,-daemon,-node,"-plugin-$SLURM_RELEASE",-steer})"
    inside test ! -e /usr/sbin/sharp_an
    assert_equal "$(property slurm-sharp-an LoadState)" not-found
}

@test "installing starts nothing and leaves Slurm's files alone; without settings the daemon stays down" {
    check_nothing_started slurm-sharp-am slurm-sharp-watch
}

@test "set up, the main job runs, and so it does on the software switches" {
    pose_as_subnet_manager
    go_to enforce
    check_enforced
    logged machine install_named 1 slurm-sharp-lab libslurm-sharp-dev
    assert_equal "$(property slurm-sharp-an UnitFileState) $(property slurm-sharp-an ActiveState)" 'disabled inactive'
    add_soft_driver_and_hooks
    check_job
}

@test "the daemons are not root, have no capability, and cannot write the system" {
    check_confined
}

@test "a reload with bad settings fails, and the daemon serves on" {
    local pid
    pid=$(property slurm-sharp-am MainPID)
    append /etc/slurm-sharp/sharp_am.cfg <<<'tenant_max_jobs many'
    run ! inside systemctl reload slurm-sharp-am
    inside sed -i /jobs.many/d /etc/slurm-sharp/sharp_am.cfg
    inside systemctl reload slurm-sharp-am
    inside sharp_cmd status
    assert_equal "$(property slurm-sharp-am MainPID)" "$pid"
}

@test "the status page and the telemetry file are set up as the guide says" {
    local token=0123456789abcdef0123 file=/etc/slurm-sharp/rest.tokens
    inside sh -c "umask 077; echo read-only $token >$file"
    append /etc/slurm-sharp/sharp_am.cfg <<END
rest_port 8443
rest_tokens_file $file
telemetry_file_path /var/log/slurm-sharp/telemetry.json
END
    run -2 inside sharp_am --check
    assert_contains "$output" 'Permission denied'
    inside chown slurm-sharp "$file"
    inside systemctl restart slurm-sharp-am
    run -0 nsenter --target "$(<"$MACHINE/init.pid")" --net \
        curl --silent --fail --noproxy '*' --oauth2-bearer "$token" http://127.0.0.1:8443/{,metrics}
    assert_contains "$output" '<title>slurm-sharp</title>'
    assert_contains "$output" 'sharp_am_saving 1'
    wait_for 10 inside grep -q active_jobs /var/log/slurm-sharp/telemetry.json
}

@test "the watchdog leaves a healthy daemon alone, and restarts a hung one" {
    local unit
    for unit in "${UNITS[@]}"; do
        inside mkdir -p "/run/systemd/system/$unit.service.d"
        append "/run/systemd/system/$unit.service.d/short.conf" <<<$'[Service]\nWatchdogSec=8\nTimeoutAbortSec=1'
    done
    inside systemctl daemon-reload
    inside systemctl restart "${UNITS[@]}"
    run ! wait_for 12 inside journalctl --quiet --grep 'Watchdog timeout'
    inside systemctl kill --signal=STOP "${UNITS[@]}"
    for unit in "${UNITS[@]}"; do
        wait_for 60 has_property "$unit" NRestarts 1
        wait_for 20 has_property "$unit" ActiveState active
    done
    inside sh -c 'rm -r /run/systemd/system/slurm-sharp-*.d && systemctl daemon-reload'
    inside systemctl restart "${UNITS[@]}"
    check_job
}

# As root: under this machine's read-only /proc/sys, the kernel lets no user mount /proc.
@test "the main job runs in the packaged lab" {
    lab_job /srv/selene inside sharp_lab
}

@test "an upgrade keeps units, settings, state and a running job's grant" {
    check_upgrade install_from 2
    assert_contains "$(inside dpkg-query --show slurm-sharp-daemon)" -2
}

@test "the plugin for the next Slurm waits beside the one in use" {
    assert_contains "$(inside sh -c '/usr/lib/*/slurm-sharp/slurm-*.12/sharp_slurm --version')" "$OTHER_RELEASE"
    assert_contains "$(inside sharp_slurm --version)" "for Slurm $SLURM_RELEASE"
    check_job
}

@test "when the old plugin goes, the next takes over" {
    logged machine inside apt-get remove --yes "slurm-sharp-plugin-$SLURM_RELEASE"
    assert_contains "$(inside readlink -e /usr/sbin/sharp_slurm)" "/slurm-$OTHER_RELEASE/"
    assert_contains "$(inside sh -c 'readlink -e /usr/lib/*/slurm-sharp/spank_sharp.so')" "/slurm-$OTHER_RELEASE/"
}

@test "when libslurm goes and takes the plugin with it, sharp_hook and the daemon stay, and jobs run" {
    inside apt-mark auto slurm-sharp slurm-sharp-daemon slurm-sharp-soft
    logged machine inside apt-get remove --yes --autoremove '^libslurm[0-9]'
    inside test ! -e /usr/sbin/sharp_slurm -a -x /usr/sbin/sharp_hook
    assert_equal "$(property slurm-sharp-am ActiveState)" active
    logged machine inside apt-get remove --yes slurm-sharp-daemon
    as_user timeout 60 srun -N2 true
    wait_for 20 nodes_are_idle
}

@test "removing stops the daemons, warns of slurm.conf and keeps the state; purging keeps the settings" {
    run -0 inside apt-get remove --yes slurm-sharp
    assert_contains "$output" 'still names sharp_hook'
    check_daemons_ended
    [[ $(inside ls /var/lib/slurm-sharp) ]]
    logged machine inside apt-get purge --yes slurm-sharp slurm-sharp-daemon
    inside test ! -e /var/lib/slurm-sharp -a -s /etc/slurm-sharp/sharp_am.cfg
}
