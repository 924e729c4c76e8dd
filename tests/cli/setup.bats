#!/usr/bin/env bats
# sharp_cmd setup, on a scratch host's files. tests/lab/manual.bats and tests/long/setup.bats have real Slurm.
# shellcheck disable=SC2016,SC2154
load ../helpers/setup

setup() {
    make_plain_host
    SLURM=$HOST/etc/slurm
}
teardown() { end_host; }

# Applies the diff as Ansible would.
patch_with() { on_host bash -o pipefail -c 'sharp_cmd setup --topology /etc/fabric "$@" | patch -s -p1 -d /' - "$@"; }

@test "without --apply it needs no root and changes nothing, and patch takes its diff" {
    local before
    before=$(host_state)
    run -0 on_host setpriv --reuid=65534 --regid=65534 --clear-groups sharp_cmd setup --topology /etc/fabric --json
    json_is '.stage == "observe" and .changed and (.files | length) == 3' <<<"$output"
    json_is '[.elsewhere[] | .copy // .run | sub(".*/"; "")] == ["sharp_slurm.conf", "plugstack.conf", "systemctl restart slurmd"]' <<<"$output"
    assert_equal "$(host_state)$(calls)" "$before"
    patch_with
    grep -qx 'am_address 127.0.0.1:6136' "$CONF/sharp_slurm.conf"
    grep -qx "am_user $DAEMON_UID" "$CONF/sharp_slurm.conf"
    setup_with --json | json_is '.files == []'
    patch_with
}

@test "it restarts only what it must, and --undo restores every byte, owner, mode and link" {
    local before
    mkdir "$HOST/etc/shared files"
    printf '# caf\xe9\r\nrequired pyxis.so' >"$HOST/etc/shared files/stack"
    chown 976:5 "$HOST/etc/shared files/stack"
    chmod 664 "$HOST/etc/shared files/stack"
    ln -s '../shared files/stack' "$SLURM/plugstack.conf"
    echo slurmuser=root >>"$SLURM/slurm.conf"
    touch "$HOST/units/slurm-sharp-am.enabled"
    before=$(host_state)
    setup_with | on_host patch --dry-run --force -p1 -d /
    (umask 077 && setup_with --apply)
    assert_equal "$(calls)" 'start am,daemon-reload,start watch,enable watch'
    assert_equal "$(stat -Lc '%a %u:%g' "$SLURM/plugstack.conf" "$CONF"{,/sharp_slurm.conf} | paste -sd,)" '664 976:5,755 0:0,644 0:0'
    assert_contains "$(<"$HOST/etc/shared files/stack")" $'spank_sharp.so\nrequired pyxis.so'
    on_host sharp_cmd setup --stage enforce --apply
    assert_equal "$(calls)" 'reload am'
    on_host sharp_cmd setup --apply --json | json_is '.stage == "enforce" and (.changed | not) and .doctor.faults == 0'
    assert_prints_nothing calls
    on_host sharp_cmd setup --undo
    assert_equal "$(host_state)" "$before"
}

@test "--undo keeps what the administrator has edited since, also between two runs" {
    printf '\xef\xbb\xbfMode = observe\r\ntenant_max_jobs 3' >"$BATS_TEST_TMPDIR/am"
    install -D -m644 "$BATS_TEST_TMPDIR/am" "$CONF/sharp_am.cfg"
    setup_with --apply
    printf 'history_size 7\r\n' >>"$CONF/sharp_am.cfg"
    on_host sharp_cmd setup --stage enforce --apply
    sed -i 's/$/ silence_ms=900\nrequired pyxis.so/' "$SLURM/plugstack.conf"
    echo 'site_prolog /bin/true' >>"$CONF/sharp_slurm.conf"
    run -0 on_host sharp_cmd setup --undo
    assert_equal "$(grep -c 'Your edit is kept' <<<"$output")" 3
    assert_equal "$(sed 's, /.*so,,' "$SLURM/plugstack.conf")" $'#optional silence_ms=900\nrequired pyxis.so'
    assert_equal "$(<"$CONF/sharp_am.cfg")" "$(<"$BATS_TEST_TMPDIR/am")"$'\r\nhistory_size 7\r'
    grep -q '^site_prolog' "$CONF/sharp_slurm.conf"
}

@test "slurm.conf is read as Slurm reads it, and only PluginDir is touched" {
    need_steering
    mkdir "$SLURM/d"
    printf '%s\n' '#PluginDir=/no' 'INCLUDE d/%c.conf # ours' 'NodeName=n1 Reason="a PluginDir=/no"' \
        'PrologSlurmctld=/mine AuthInfo=ttl=9,socket=/run/m2' >>"$SLURM/slurm.conf"
    echo 'Include more.conf' >"$SLURM/d/big.conf"
    printf 'KillWait=3 plugindir = \\ # why\r\n "/site:\\\r\n/stock" PlugStackConfig=/etc/stack\r\n' | tee "$SLURM/more.conf" >"$SLURM/d/more.conf"
    SLURM_RELEASE=23.02 setup_with --stage steer --json | json_is '.files[-1].path == "/etc/slurm/more.conf"'
    patch_with --stage steer
    assert_equal "$(sed "s,$STEER:/site,/site," "$SLURM/d/more.conf")" "$(<"$SLURM/more.conf")"
    grep -qF "\"$STEER:/site" "$SLURM/d/more.conf"
    grep -q spank_sharp.so "$HOST/etc/stack"
    grep -qx 'munge_socket /run/m2' "$CONF/sharp_am.cfg"
    patch_with --stage enforce
    cmp "$SLURM"/{,d/}more.conf
}

@test "a run after which slurmctld does not come back is rolled back" {
    local before
    need_steering
    echo PluginDir >"$HOST/units/slurmctld.broken"
    setup_with --apply
    before=$(host_state)
    run -1 on_host sharp_cmd setup --stage steer --apply
    assert_contains "$output" 'slurmctld did not come back; its log says why. The run was rolled back'
    assert_equal "$(host_state | grep -v record.json)" "$(grep -v record.json <<<"$before")"
    assert_equal "$(on_host sharp_cmd mode)" observe
}

@test "a configless site gets its settings on the plugin's line, and has nothing to copy" {
    echo 'SlurmctldParameters=idle_on_node_suspend,enable_configless' >>"$SLURM/slurm.conf"
    SLURM_RELEASE=24.11 setup_with --json | json_is '.elsewhere == [] and .steps[-1] == "scontrol reconfigure"'
    patch_with
    printf '%s\n' 'default_partitions a b' 'site_prolog /mine' >>"$CONF/sharp_slurm.conf"
    patch_with
    assert_contains "$(<"$SLURM/plugstack.conf")" ".so am_address=127.0.0.1:6136 am_user=$DAEMON_UID default_partitions=a,b #"
}

@test "a site that was set up by hand keeps its stage and its files, and gains am_user" {
    mkdir "$CONF" "$SLURM/stack.d"
    printf 'driver ufm\nufm_url https://127.0.0.1:1\n' >"$CONF/sharp_am.cfg"
    touch "$HOST/units/slurm-sharp-am.active"
    printf 'am_address ctl1:6136\nsite_prolog /mine\n' >"$CONF/sharp_slurm.conf"
    echo 'include stack.d/*' >"$SLURM/plugstack.conf"
    echo "optional $HOST/spank_sharp.so silence_ms=900" >"$SLURM/stack.d/sharp"
    run -1 on_host sharp_cmd setup
    assert_contains "$output" "stack.d/sharp names $HOST/spank_sharp.so, which is not there"
    touch "$HOST/spank_sharp.so"
    run -0 on_host sharp_cmd setup
    assert_contains "$output" '# Stage: enforce'
    assert_equal "$(grep '^[-+][^-+]' <<<"$output")" "+am_user $DAEMON_UID"
}

@test "settings that this release has dropped are named before anything changes" {
    mkdir "$CONF"
    cp "$PREFIX/sbin/sharp_slurm" "$HOST/bin/"
    printf 'mode observe\netcd_compact yes\n' >"$CONF/sharp_am.cfg"
    touch "$HOST/units/slurm-sharp-am.active"
    printf 'am_address ctl1:6136\ndefault_type sat\nhold_in_outage yes\nsteer perhaps\n' >"$CONF/sharp_slurm.conf"
    echo 'optional /old/spank_sharp.so max_requeues=3 silence_ms=900' >"$SLURM/plugstack.conf"
    run -1 on_host sharp_cmd setup --apply
    assert_contains "$output" 'sharp_slurm.conf sets default_type, hold_in_outage, which this release does not have'
    assert_contains "$output" 'plugstack.conf sets max_requeues, which'
    [[ $output == *perhaps*etcd_compact*NEWS*'Nothing was changed' ]]
    assert_prints_nothing calls
}

@test "the udev rule comes only where nothing else gives the fabric" {
    run -1 on_host sharp_cmd setup --apply
    assert_contains "$output" 'Give --topology FILE'
    assert_contains "$output" 'Nothing was changed'
    mkdir -p "$HOST/sys/infiniband_mad/umad0"
    on_host sharp_cmd setup --json | json_is '.files[0].path == "/etc/udev/rules.d/70-slurm-sharp-umad.rules"'
    assert_never_prints udev setup_with
    # No fabric is behind this device, so the daemon does not start.
    run -1 on_host sharp_cmd setup --apply
    assert_contains "$(calls)" 'infiniband_mad,start am,udevadm control'
    [[ ! -e $HOST/etc/udev && ! -e $CONF ]]
}

@test "what it cannot do, it refuses with the cause" {
    refuses() { run -2 setup_with "${@:2}" && assert_contains "$output" "$1"; }
    refuses 'observe, enforce or steer, not "all"' --stage all
    refuses 'goes with no other option' --undo
    echo SlurmctldHost=ctl2 >>"$SLURM/slurm.conf"
    HOST_NAME=login refuses 'run setup on ctl1'
    HOST_NAME=ctl2 refuses 'this is a backup controller'
    install -D -m644 /dev/stdin "$CONF/sharp_am.cfg" <<<'driver ufm'
    refuses 'cannot observe'
    printf 'm\0o\0' >"$CONF/sharp_am.cfg"
    refuses 'UTF-16'
    echo 'Include d/*.conf' >>"$SLURM/slurm.conf"
    refuses 'Slurm takes no pattern'
}
