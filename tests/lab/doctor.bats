#!/usr/bin/env bats
# sharp_cmd doctor finds each planted fault, and says how to mend it.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

# finds STATUS CHECK DETAIL
finds() {
    run --separate-stderr in_lab sharp_cmd doctor --json
    json_is 'any(.findings[]; .status == $status and .check == $check and (.detail | contains($detail)) and .mend)' \
        --arg status "$1" --arg check "$2" --arg detail "$3" <<<"$output" || fail "no $1 in $2 with \"$3\":" "$output"
    [[ $1 != fault ]] || assert_status 1
}

@test "a sound installation has no fault, on the controller or on the nodes" {
    lab_up
    run -0 in_lab sharp_cmd doctor --json
    assert_equal "$(jq -c '[.findings[] | select(.status != "ok").check]' <<<"$output")" '["accounts"]'
    run -0 --separate-stderr in_lab srun --sharp -N4 sharp_cmd doctor
    assert_equal "$(grep -cE '^n[1-4]: ok +step +the plugin ran here, and said granted' <<<"$output")" 4
    assert_equal "$(grep -vc ': ok ' <<<"$output")" 0
    assert_contains "$(in_lab srun -N1 sharp_cmd doctor)" 'SHARP_GRANT is not set'
}

@test "a plugin that is missing, required, or built for another Slurm" {
    lab_up
    local plugin
    plugin=$(awk '/^optional/ { print $2 }' etc/plugstack.conf)
    mkdir etc/plugstack.d
    sed 's/plugin for Slurm [0-9][0-9]/plugin for Slurm 19/' "$plugin" >spank_sharp.so
    echo "required $PWD/spank_sharp.so" >etc/plugstack.d/sharp.conf
    echo 'include plugstack.d/*.conf' >etc/plugstack.conf
    finds fault plugin 'is built for Slurm 19.'
    finds warning plugin 'it is required'
    rm spank_sharp.so
    finds fault plugin 'No such file'
    rm etc/plugstack.d/sharp.conf
    finds fault plugin 'does not name spank_sharp.so'
}

@test "a plugin that only srun loads, and a hook that is not there" {
    lab_up --hooks --set tenant_source=user
    sed 's/^PlugStackConfig=.*/&.login/' etc/slurm.conf >etc/login.conf
    mv etc/plugstack.conf{,.login}
    run -1 in_lab env SLURM_CONF="$PWD/etc/login.conf" srun --sharp -N2 sharp_cmd doctor
    assert_contains "$output" 'n2: fault    step        srun has the plugin and this node does not'
    rm etc/sharp_hook
    finds fault hooks 'sharp_hook cannot be run: No such file'
    assert_lacks "$output" accounts
}

@test "a bad setting, and a mode that enforces nothing" {
    lab_up --set mode=observe
    finds warning mode observe
    assert_contains "$(in_lab sharp_cmd why 'n[1-2]')" 'mode is observe'
    in_lab sharp_cmd mode off
    run -1 in_lab sharp_cmd why 'n[1-2]'
    assert_contains "$output" 'mode is off'
    echo 'user_qkey perhaps' >>etc/sharp_slurm.conf
    finds fault settings 'user_qkey must be'
    echo 'hold_in_outage yes' >>etc/sharp_slurm.conf
    finds fault settings hold_in_outage
    chmod 600 etc/sharp_slurm.conf
    finds fault settings 'SlurmUser cannot read'
}

@test "a killed watcher, then a dead daemon, then no MUNGE" {
    lab_up --slurm MessageTimeout=2
    sharp_lab kill watch
    finds fault watcher disconnected
    run in_lab sharp_cmd status
    assert_contains "$output" 'The watcher of cluster lab has disconnected'
    sharp_lab kill sharp_am
    finds fault sharp_am 'Connection refused'
    finds fault am_address '127.0.0.1:6136'
    sharp_lab start sharp_am
    finds fault watcher 'none has called'
    echo 'munge_socket /nowhere' >>etc/sharp_slurm.conf
    finds fault munge /nowhere
}

@test "nodes that the fabric lacks, unnamed adapters, and secrets that others can read" {
    cd "$BATS_TEST_TMPDIR"
    sharp_cmd generate fat-tree --hosts 4 --rails 1 | sed 's/"n4 mlx5_0"/"MT4123 ConnectX6 Mellanox Technologies"/' >fabric
    lab_up --topology fabric --hosts 'n[1-5]' --set am_key=0x1234 --storage 'n[4-5]/mlx5_0'
    finds warning nodes 'Slurm has n[4-5], which the fabric lacks'
    finds warning adapters '1 name no host'
    rm "$BATS_TEST_TMPDIR/fabric"
    run -1 in_lab sharp_cmd fabric --refresh
    finds warning fabric 'No such file'
    chmod 644 etc/sharp_am.cfg state/sharp_am/state.db
    finds fault secrets sharp_am.cfg
    finds fault secrets state.db
}

@test "a UFM that does not answer" {
    (umask 077 && echo token >"$BATS_TEST_TMPDIR/token")
    lab_up --set driver=ufm --set ufm_url=https://127.0.0.1:1 --set ufm_token_file="$BATS_TEST_TMPDIR/token"
    finds fault ufm ''
    assert_contains "$(in_lab sharp_cmd status)" 'fault    ufm'
    chmod 644 "$BATS_TEST_TMPDIR/token"
    finds fault secrets /token
}

@test "a stage leaves out what later ones need, and not the faults of earlier ones" {
    lab_up --set mode=observe
    run -0 in_lab sharp_cmd doctor --stage plugin
    assert_lacks "$output" hooks
    assert_lacks "$output" observe
    run -1 in_lab sharp_cmd doctor --stage hooks
    assert_contains "$output" 'fault    stage       hooks is not reached'
    run -0 in_lab sharp_cmd doctor
    assert_lacks "$output" ' stage '
    in_lab sharp_cmd mode enforce
    in_lab sharp_cmd doctor --stage enforce
    sharp_lab kill watch
    in_lab sharp_cmd doctor --stage daemon
    run -1 in_lab sharp_cmd doctor --stage enforce
    assert_contains "$output" 'fault    watcher'
    run -2 in_lab sharp_cmd doctor --stage 7
    assert_contains "$output" 'there is no stage "7"'
}
