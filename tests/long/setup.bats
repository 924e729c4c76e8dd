#!/usr/bin/env bats
# sharp_cmd setup on each shape of site, with real Slurm; killed at every step; and docs/admin.md by hand.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load ../helpers/setup

setup() { cd "$BATS_TEST_TMPDIR" || return; }
teardown() { end_host; }

job_is_enforced() { assert_equal "$(in_lab srun --sharp=required -N2 "$@" printenv SHARP_GRANT | sort -u)" granted; }

# goes_live [SRUN_OPTION]...: one command, then again to no effect, and then the way back.
goes_live() {
    local before
    before=$(host_state)
    setup_with --stage "${STAGE:-enforce}" --apply
    job_is_enforced "$@"
    calls
    on_host sharp_cmd setup --apply
    assert_prints_nothing calls
    on_host sharp_cmd setup --undo
    assert_equal "$(host_state)" "$before"
    in_lab srun -N2 true
}

@test "with accounting" {
    make_lab_host --accounting
    goes_live
}

@test "with auth/slurm" {
    need_slurm 23.11
    make_lab_host --auth slurm
    goes_live
}

@test "with shared nodes" {
    make_lab_host --gpus 4
    goes_live --gres=gpu:2
}

@test "with the site's own prolog and job_submit.lua" {
    make_lab_host
    printf '#!/bin/sh\ntouch /run/sharp-lab/state/prolog-ran\n' | install /dev/stdin etc/prolog
    printf '%s\n' 'function slurm_job_submit(job) job.comment = "mine" return 0 end' \
        'function slurm_job_modify() return 0 end' >etc/job_submit.lua
    printf '%s\n' PrologSlurmctld=/run/sharp-lab/etc/prolog JobSubmitPlugins=lua >>etc/slurm.conf
    on_host systemctl restart slurmctld
    goes_live
    [[ -e state/prolog-ran ]]
    assert_equal "$(job_field 1 Comment)" mine
}

@test "configless: nothing is copied, and the nodes' own sharp_cmd finds the daemon" {
    make_lab_host --configless
    run -0 setup_with --stage enforce --apply
    assert_lacks "$output" '  copy '
    [[ $output != *'systemctl restart slurmd'* ]] || restart_distant_nodes
    job_is_enforced
    in_lab srun --sharp -N2 sharp_cmd doctor
    in_lab srun -N1 sharp_cmd status
    on_host sharp_cmd setup --undo
    in_lab srun -N2 true
}

@test "with a backup controller, which gets a watcher and no second daemon" {
    make_lab_host --backup
    run -0 setup_with --stage enforce --apply
    assert_contains "$output" 'on ctl2: sharp_cmd setup --apply'
    job_is_enforced
    mkdir "$HOST/ctl2"{,/units}
    run -0 sharp_lab run --on ctl2 -- env PATH="$HOST/bin:$PATH" HOST="$HOST/ctl2" sharp_cmd setup --json
    json_is '.stage == "enforce" and .files == [] and all(.steps[]; test("watch"))' <<<"$output"
}

@test "up to steer under a running job, down again, and back with the site's later edit kept" {
    local before holder
    need_steering
    make_lab_host
    before=$(<etc/slurm.conf)
    setup_with --stage enforce --apply
    holder=$(start_job --sharp=required -N2)
    calls
    run -0 on_host sharp_cmd setup --stage steer --apply
    assert_contains "$output" 'steer: Slurm chooses nodes that have trees'
    assert_equal "$(calls)" 'restart slurmctld'
    holders_are "$holder"
    end_all_jobs
    job_is_enforced
    on_host sharp_cmd setup --stage observe --apply
    assert_equal "$(<etc/slurm.conf)" "$before"
    job_sees '[] 1' -N2
    on_host sharp_cmd setup --stage steer --apply
    echo MaxJobCount=999 >>etc/slurm.conf
    on_host sharp_cmd setup --undo
    assert_equal "$(<etc/slurm.conf)" "$before"$'\nMaxJobCount=999'
    in_lab srun -N2 true
}

@test "a real slurmctld that cannot start with the new files comes back with the old" {
    local before
    need_steering
    make_lab_host
    before=$(host_state)
    # Slurm takes the first select_cons_tres.so that it can load, and this one is no select plugin.
    mkdir bad
    cp "$(in_lab scontrol show config | sed -n 's/^PluginDir *= //p')/select_linear.so" bad/select_cons_tres.so
    in_lab mount --bind "$PWD/bad" "$STEER"
    run -1 setup_with --stage steer --apply
    assert_contains "$output" 'The run was rolled back'
    assert_equal "$(host_state)" "$before"
    in_lab srun -N2 true
}

@test "by hand as the appendix says, with the licence and the hooks; setup then changes nothing that works" {
    local before
    make_lab_host
    echo 'topology_file /etc/fabric' | cat "$PREFIX/share/slurm-sharp/slurm-conf/sharp_am.cfg" - >"$HOST/am.cfg"
    in_lab mount --bind "$HOST/am.cfg" "$PREFIX/share/slurm-sharp/slurm-conf/sharp_am.cfg"
    # The lab's SlurmUser is root, and its slurm.conf is not in the usual place.
    echo root >"$HOST/units/slurm-sharp-watch.user"
    ln -s /run/sharp-lab/etc/slurm.conf "$HOST/etc/slurm/"
    follow '# Observe, by hand.'
    wait_for 20 on_host sharp_cmd doctor --stage observe
    follow '# Enforce, by hand.'
    wait_for 20 on_host sharp_cmd doctor --stage enforce
    follow '# Licence.'
    assert_contains "$(in_lab srun --sharp=wait -N2 sh -c 'scontrol show job $SLURM_JOB_ID')" Licenses=sharp
    follow '# Hooks.'
    if has_steering; then
        follow '# Steer, by hand.'
        wait_for 20 on_host sharp_cmd doctor --stage steer
    fi
    before=$(host_state)
    on_host sharp_cmd setup --apply
    job_is_enforced
    on_host sharp_cmd setup --stage observe --apply
    on_host sharp_cmd setup --undo
    assert_equal "$(host_state)" "$before"
    job_is_enforced
}

@test "a standby pair on etcd is left as it is" {
    make_host
    lab_up --nodes 2 --standby
    install -D -m600 -o "$DAEMON_UID" etc/sharp_am.cfg "$CONF/sharp_am.cfg"
    touch "$HOST"/units/slurm-sharp-{am,watch}.{active,enabled}
    echo root >"$HOST/units/slurm-sharp-watch.user"
    echo 'am_user 0' >>etc/sharp_slurm.conf
    in_lab sh -c "$MOUNT_HOST"
    on_host sharp_cmd setup --apply --json | json_is '.stage == "enforce" and (.changed | not)'
    job_is_enforced
}

# killed_at SYSCALL N OPTION...: fails if setup ends before its Nth such call.
killed_at() {
    run on_host strace -o /dev/null -e trace="$1" -e inject="$1:signal=KILL:when=$2" sharp_cmd setup "${@:3}"
    ((status == 137))
}

# A draft is synced just before it is renamed, and its directory just after. The record is saved after
# each command that was owed. So a kill at each fsync falls between every two steps.
@test "killed at every step: a rerun finishes, and --undo restores" {
    local before after step=1
    command -v strace >/dev/null || skip "it needs strace"
    make_plain_host
    printf '%s\n' SlurmUser=root SlurmctldParameters=enable_configless >>"$HOST/etc/slurm/slurm.conf"
    before=$(host_state)
    setup_with --stage enforce --apply
    after=$(host_state | grep -v record.json)
    on_host sharp_cmd setup --undo
    while calls >/dev/null && killed_at fsync $step --topology /etc/fabric --stage enforce --apply; do
        if ((step % 4 < 2)); then
            setup_with --stage enforce --apply
            assert_equal "$(host_state | grep -v record.json)" "$after"
            assert_contains "$(calls)" 'scontrol reconfigure'
            killed_at fsync $((step / 2 + 1)) --undo || true
        fi
        on_host sharp_cmd setup --undo
        assert_equal "$(host_state)" "$before"
        step=$((step + 1))
    done
    ((step > 20))
}

@test "killed again and again on the way to steer and back, real Slurm runs a job each time" {
    local before kills=0
    command -v strace >/dev/null || skip "it needs strace"
    need_steering
    make_lab_host
    before=$(host_state)
    # Each run saves the record first, and then gets one write further than the last.
    while killed_at fsync 6 --topology /etc/fabric --stage steer --apply; do
        in_lab srun -N2 true
        ((++kills < 40))
    done
    assert_status 0
    ((kills > 3))
    job_is_enforced
    while killed_at fsync 4 --undo; do in_lab srun -N2 true; done
    assert_equal "$(host_state)" "$before"
    in_lab srun -N2 true
}

# refuses_at_once CAUSE OPTION...
refuses_at_once() {
    local before
    before=$(calls >/dev/null && host_state)
    run -1 on_host sharp_cmd setup "${@:2}"
    assert_contains "$output" "$1"
    assert_contains "$output" 'Nothing was changed'
    assert_equal "$(host_state)$(calls)" "$before"
}

@test "odd site: the diff gives the same bytes as --apply" {
    local before applied stack slurm=$BATS_TEST_TMPDIR/host/etc/slurm
    need_steering
    make_plain_host
    sums() { cksum "$slurm"/* "$CONF"/*; }
    sed -i 's/$/\r/' "$slurm/slurm.conf"
    printf 'plugindir=/first\r\nPLUGINDIR=/stock' >>"$slurm/slurm.conf"
    cp "$slurm/slurm.conf" slurm.conf
    for stack in '' '# ours\r\nrequired x.so\r\n' 'include d/*'; do
        rm -rf "$CONF"
        cp slurm.conf "$slurm/"
        printf '%b' "$stack" | install -m440 /dev/stdin "$slurm/plugstack.conf"
        before=$(host_state)
        setup_with --stage steer >changes
        # The stand-in for Slurm loads no scheduler plugin, which doctor would wait for.
        killed_in_doctor --topology /etc/fabric --stage steer
        applied=$(sums)
        on_host sharp_cmd setup --undo
        assert_equal "$(host_state)" "$before"
        on_host patch -s -p1 -d / <changes
        assert_equal "$(sums)" "$applied"
    done
}

# Applies, and ends setup as soon as all its steps are done.
killed_in_doctor() {
    cp "$HOST/bin/sharp_slurm" sharp_slurm
    echo '[ "$1" = doctor ] && read -r _ _ _ setup _ </proc/$PPID/stat && kill "$setup"' >>"$HOST/bin/sharp_slurm"
    run on_host sharp_cmd setup --apply "$@"
    cp sharp_slurm "$HOST/bin/"
    assert_status 143
}

@test "odd site: a file that cannot be replaced is found out first" {
    make_plain_host
    touch "$HOST/etc/slurm/plugstack.conf" stack
    run -1 on_host sh -c 'mount --bind "$0" /etc/slurm/plugstack.conf && sharp_cmd setup "$@" && sharp_cmd setup "$@" --apply' \
        "$PWD/stack" --topology /etc/fabric
    assert_contains "$output" '# --apply would fail: /etc/slurm/plugstack.conf is mounted from elsewhere'
    assert_contains "$output" 'Nothing was changed'
    assert_prints_nothing calls
}

@test "odd site: an immutable file is found out first" {
    make_plain_host
    setup_with --apply
    chattr +i "$HOST/etc/slurm/plugstack.conf" || skip "this file system has no immutable files"
    run on_host sharp_cmd setup --undo
    chattr -i "$HOST/etc/slurm/plugstack.conf"
    assert_contains "$output" 'is immutable or append-only (see lsattr). Nothing was changed'
}

# on_full_disk DIRECTORY OPTION...: setup sees a copy of the directory, to which nothing can be added.
on_full_disk() {
    on_host bash -ec 'cp -a "$0" "$HOST/copy" && mount -t tmpfs -o size=64k tmpfs "$0" && cp -a "$HOST/copy/." "$0"
        rm -r "$HOST/copy"
        cat /dev/zero >"$0/filler" || sharp_cmd setup "$@"' "$@"
}

@test "odd site: on a full disk, nothing is restarted in vain, and --undo works" {
    local before
    need_steering
    make_plain_host
    before=$(host_state)
    setup_with --stage enforce --apply
    calls
    run -1 on_full_disk /etc/slurm --stage steer --apply
    assert_contains "$output" 'No space left on device. The run was rolled back'
    assert_prints_nothing calls
    on_full_disk "$PREFIX/var/lib/slurm-sharp-setup" --undo
    rm -r "$HOST/var/lib/slurm-sharp-setup"
    assert_equal "$(host_state)" "$before"
}

@test "odd site: --undo follows a link that an editor has replaced, and lines that have moved" {
    local slurm=$BATS_TEST_TMPDIR/host/etc/slurm before
    need_steering
    make_plain_host
    before=$(<"$slurm/slurm.conf")
    echo 'required x.so' >"$HOST/etc/stack"
    ln -s ../stack "$slurm/plugstack.conf"
    killed_in_doctor --topology /etc/fabric --stage steer
    sed -i s/x.so/y.so/ "$slurm/plugstack.conf"

    cp "$slurm"/{plugstack,slurm}.conf .
    mv "$slurm/plugstack.conf" "$slurm/moved"
    echo 'include moved' >"$slurm/plugstack.conf"
    refuses_at_once 'is now in a file that /etc/slurm/plugstack.conf includes' --undo
    cp plugstack.conf "$slurm/"
    grep PluginDir slurm.conf >"$slurm/moved"
    sed -i 's/^PluginDir.*/Include moved/' "$slurm/slurm.conf"
    refuses_at_once 'in the PluginDir of /etc/slurm/moved' --undo
    cp slurm.conf "$slurm/"

    echo PluginDir=/later >>"$slurm/slurm.conf"
    run -0 on_host sharp_cmd setup --undo
    assert_contains "$output" 'copy /etc/slurm/plugstack.conf to'
    assert_equal "$(cat "$HOST/etc/stack" "$slurm/plugstack.conf")" $'required x.so\nrequired y.so'
    assert_equal "$(<"$slurm/slurm.conf")" "$before"$'\nPluginDir=/later'
    run -0 on_host sharp_cmd setup --undo
    assert_contains "$output" 'nothing to undo'
}

@test "odd site: a second run after a link was replaced does not take setup's text for the site's" {
    make_plain_host
    mkdir "$CONF"
    echo 'mode observe' >"$HOST/etc/am"
    ln -s /etc/am "$CONF/sharp_am.cfg"
    setup_with --apply
    cp --remove-destination "$HOST/etc/am" "$CONF/sharp_am.cfg"
    on_host sharp_cmd setup --stage enforce --apply
    on_host sharp_cmd setup --undo
    assert_equal "$(cat "$HOST/etc/am" "$CONF/sharp_am.cfg")" $'mode observe\nmode observe'
}

@test "odd site: the scheduler plugin can leave a slurmctld that has failed, and a stopped one stays so" {
    need_steering
    make_plain_host
    sed -i 's/^ping) /&test -e "$HOST\/units\/slurmctld.active" \&\& /' "$HOST/bin/scontrol"
    killed_in_doctor --topology /etc/fabric --stage steer
    mv "$HOST"/units/slurmctld.{active,failed}
    calls
    on_host sharp_cmd setup --stage enforce --apply
    assert_equal "$(calls)" 'restart slurmctld'
    killed_in_doctor --stage steer
    on_host systemctl stop slurmctld
    calls
    run -0 on_host sharp_cmd setup --undo
    assert_contains "$output" 'slurmctld is stopped, and setup leaves it so'
    assert_never_prints 'restart slurmctld' calls
    assert_never_prints PluginDir cat "$HOST/etc/slurm/slurm.conf"
    refuses_at_once 'the unit slurmctld is not running it' --topology /etc/fabric --stage steer --apply
}

@test "odd site: a daemon that enforces is neither set to observe unasked, nor restarted to fail" {
    make_plain_host
    setup_with --stage enforce --apply
    mv "$HOST/etc/slurm/plugstack.conf" .
    run -2 on_host sharp_cmd setup --apply
    assert_contains "$output" 'Give --stage'
    assert_equal "$(on_host sharp_cmd mode)" enforce
    mv plugstack.conf "$HOST/etc/slurm/"
    echo SlurmUser=nobody >>"$HOST/etc/slurm/slurm.conf"
    rm "$HOST/etc/fabric"
    refuses_at_once /etc/fabric --apply
}

@test "odd site: an am_address of another of the controller's interfaces is the controller" {
    make_plain_host
    install -D -m644 /dev/stdin "$CONF/sharp_slurm.conf" <<<'am_address 127.0.0.9:6136'
    on_host sh -c 'ip link set lo up && ip address add 127.0.0.9/32 dev lo && sharp_cmd setup --topology /etc/fabric --json' |
        json_is 'any(.steps[]; . == "systemctl start slurm-sharp-am")'
}

@test "odd site: real Slurm is not restarted into a slurm.conf that somebody has broken" {
    need_steering
    make_lab_host
    setup_with --stage enforce --apply
    echo MaxJobCuont=9 >>etc/slurm.conf
    run -2 on_host sharp_cmd setup --stage steer --apply
    assert_contains "$output" MaxJobCuont
    refuses_at_once MaxJobCuont --undo
    sed -i /Cuont/d etc/slurm.conf
    job_is_enforced
}

@test "odd site: after --undo under a stopped slurmctld, real Slurm starts and runs a queued --sharp job" {
    local job
    need_steering
    make_lab_host
    setup_with --stage steer --apply
    job=$(in_lab sbatch --parsable --hold --sharp=required -N2 -o /dev/null --wrap 'srun true')
    on_host systemctl stop slurmctld
    run on_host sharp_cmd setup --undo
    assert_status 0
    assert_contains "$output" 'slurmctld is stopped'
    on_host systemctl start slurmctld
    wait_for 60 in_lab scontrol release "$job"
    wait_for 60 job_is "$job" COMPLETED
}

@test "odd site: of two runs at once, the second is refused" {
    make_plain_host
    mv "$HOST"/bin/{systemctl,real}
    printf '%s\n' '#!/bin/sh' '[ "$1" != enable ] || sharp_cmd setup --undo 2>"$HOST/second"' 'exec real "$@"' |
        install /dev/stdin "$HOST/bin/systemctl"
    setup_with --apply
    assert_contains "$(<"$HOST/second")" 'another sharp_cmd setup is running'
}
