#!/usr/bin/env bats
# sharp_cmd setup under systemd, from the Debian packages. Each test goes on from the one before.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load common
load machine

setup_file() {
    build_debs
    offer_debs "$WORK/deb1" 1
    before_boot sh -c 'apt-get update && apt-get install -y strace && apt-get install -y -d /srv/1/*.deb'
    boot
}

teardown_file() { halt; }

# Every name, owner, mode, link and byte under /etc, and the state of the units.
snapshot() {
    inside find /etc -printf '%p %y %m %U %G %l\n' | sort
    inside find /etc -type f -exec sha256sum {} + | sort
    inside systemctl show --property=Id,UnitFileState,ActiveState slurmctld slurmd slurm-sharp-{am,watch}
}

is_as_before() { diff "$BATS_FILE_TMPDIR/before" <(snapshot); }
starts() { inside systemctl show --property=Id,InvocationID munge slurmctld slurmd slurm-sharp-{am,watch}; }
mode() { inside sharp_cmd status --json | jq -r .mode; }
plain_job_runs() { wait_for 60 nodes_are_idle && as_user timeout 60 srun -N2 true; }

# start_job OPTION...: it holds both nodes until end_job.
start_job() {
    inside rm -f /tmp/end /tmp/job.out
    as_user sbatch "$@" -N2 --output /tmp/job.out --wrap \
        'echo began; until [ -e /tmp/end ]; do sleep 0.2; done; srun echo ended'
    wait_for 60 inside grep -qs began /tmp/job.out
}

end_job() {
    inside touch /tmp/end
    wait_for 60 inside grep -q ended /tmp/job.out || fail "$(inside cat /tmp/job.out)"
    wait_for 60 nodes_are_idle
}

@test "without --apply, a user sees the changes and makes none" {
    start_slurm
    logged machine install_named 1 slurm-sharp-controller
    pose_as_subnet_manager
    snapshot >"$BATS_FILE_TMPDIR/before"
    run -0 as_user sharp_cmd setup --stage enforce
    assert_contains "$output" spank_sharp.so
    is_as_before
}

@test "from installed packages, one command enforces, and a running job runs on" {
    start_job
    go_to enforce
    end_job
    check_enforced
    inside grep -qE "am_user.$(inside id -u slurm-sharp)" -r /srv/n2
}

@test "a second --apply writes nothing and restarts nothing" {
    local files units
    files=$(snapshot) units=$(starts)
    inside sharp_cmd setup --stage enforce --apply
    inside sharp_cmd setup --apply
    assert_equal "$(snapshot)" "$files"
    assert_equal "$(starts)" "$units"
}

@test "between observe and enforce Slurm is not restarted; to steer and back, a job keeps its grant" {
    local slurm enforcing grant
    slurm=$(property slurmctld InvocationID) enforcing=$(snapshot)
    go_to observe
    assert_equal "$(mode)" observe
    go_to enforce
    assert_equal "$(mode)" enforce
    assert_equal "$(property slurmctld InvocationID)" "$slurm"
    start_job --sharp=required
    grant=$(grants)
    go_to steer
    wait_for 60 is_steering
    assert_equal "$(grants)" "$grant"
    end_job
    check_enforced
    start_job --sharp=required
    go_to enforce
    end_job
    assert_never_prints slurm-sharp/steer inside scontrol show config
    assert_equal "$(snapshot)" "$enforcing"
    check_enforced
}

@test "--undo restores every byte of /etc and each unit's state, and a running job runs on" {
    go_to steer
    start_job
    run_setup --undo
    is_as_before
    inside diff -r /etc/slurm /srv/n2/slurm
    end_job
    plain_job_runs
    run -1 inside pgrep '^sharp_'
}

# killed_at CALLS NUMBER ARGUMENT...: fails if setup ended before it made so many such calls.
killed_at() {
    run inside strace -o /dev/null -e "inject=$1:signal=KILL:when=$2" sharp_cmd setup "${@:3}"
    ((status == 0 || status == 137)) || echo "$output" >>"$BATS_TEST_TMPDIR/failures"
    ((status == 137))
}

slurm_starts_and_runs_a_job() {
    inside systemctl reset-failed # so many restarts would meet systemd's limit
    inside systemctl restart slurmctld slurmd
    plain_job_runs
}

@test "killed before any rename or any program that it starts, it leaves Slurm working and can be undone" {
    local calls number
    for calls in /^rename /^clone,/fork$; do
        for ((number = 1; ; number++)); do
            killed_at "$calls" "$number" --stage steer --apply || break
            slurm_starts_and_runs_a_job
            inside sharp_cmd setup --undo
            is_as_before
        done
        ((number > 2))
        inside sharp_cmd setup --undo
        is_as_before
    done
    [[ ! -e $BATS_TEST_TMPDIR/failures ]] || fail "$(<"$BATS_TEST_TMPDIR/failures")"
}

@test "killed with its files written and Slurm not restarted, it finishes when it is run again" {
    inside systemctl reset-failed
    append /usr/sbin/systemctl <<'END'
#!/bin/sh
case $* in *restart\ slurmctld) kill -KILL "$PPID"; exit 1 ;; esac
exec /usr/bin/systemctl "$@"
END
    inside chmod +x /usr/sbin/systemctl
    run -137 inside sharp_cmd setup --stage steer --apply
    inside rm /usr/sbin/systemctl
    go_to steer
    wait_for 60 is_steering
    check_enforced
    run_setup --undo
    is_as_before
}

@test "on a configless site, nothing is copied to the other host" {
    inside systemctl reset-failed
    inside sh -c 'rm -rf /srv/n2/*'
    append /etc/slurm/slurm.conf <<<SlurmctldParameters=enable_configless
    inside sed -i '/^ExecStart=/s/$/ --conf-server 127.0.0.1/' /etc/systemd/system/slurmd-n2.service
    inside systemctl daemon-reload
    inside systemctl restart slurmctld
    wait_for 60 inside scontrol ping
    inside systemctl restart slurmd-n2
    plain_job_runs
    snapshot >"$BATS_FILE_TMPDIR/before"
    go_to enforce
    assert_prints_nothing inside ls -A /srv/n2
    check_enforced
    go_to steer
    wait_for 60 is_steering
    assert_prints_nothing inside ls -A /srv/n2
    check_enforced
    run_setup --undo
    is_as_before
    plain_job_runs
}
