# shellcheck shell=bash disable=SC2016,SC2154
# A private Debian machine under systemd, and what an administrator does on it.

MACHINE=$WORK/machine-$(basename "$BATS_TEST_FILENAME" .bats)
EXAMPLES=/usr/share/slurm-sharp/slurm-conf
UNITS=(slurm-sharp-am slurm-sharp-an slurm-sharp-watch)
DEB_BUILD_OPTIONS="nocheck noopt parallel=$(nproc)"
export DEB_BUILD_OPTIONS

before_boot() {
    logged machine "$BATS_TEST_DIRNAME/boot" "$BASE_ROOT" "$MACHINE" "$@"
}

inside() {
    nsenter --target "$(<"$MACHINE/init.pid")" --all --wdns=/tmp \
        env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
}

as_user() { inside setpriv --reuid=alice --regid=alice --clear-groups "$@"; }
append() { inside tee -a "$1" >/dev/null; }
property() { inside systemctl show --value --property="$2" "$1"; }
has_property() { [[ $(property "$1" "$2") == "$3" ]]; }
has_booted() { [[ -s $MACHINE/init.pid && $(inside systemctl is-system-running 2>&1) =~ ^(running|degraded) ]]; }

boot() {
    "$BATS_TEST_DIRNAME/boot" "$BASE_ROOT" "$MACHINE" >>"$WORK/machine.log" 2>&1 3>&- &
    wait_for 90 has_booted
    inside ip address add 127.0.0.2/8 dev lo # name look-ups do not count 127.0.0.1 as an address
    inside useradd --user-group alice
    [[ ! -f $SELENE ]] || append /srv/selene <"$SELENE"
}

halt() {
    [[ -s $MACHINE/init.pid ]] || return 0
    inside journalctl >"$MACHINE.journal" || true
    kill -KILL "$(<"$MACHINE/init.pid")"
    wait_for 30 test ! -e "$MACHINE/init.pid"
}

# Today's packages, in $WORK/deb1, for all the files of a run.
build_debs() {
    [[ -d $WORK/deb1 ]] || logged deb "$SOURCE_DIR/packaging/build-deb" "$TARBALL" "$WORK/deb1"
}

# offer_debs DIRECTORY NUMBER: for install_from and install_named
offer_debs() {
    mkdir -p "$MACHINE/changes/srv/$2"
    cp "$1"/* "$MACHINE/changes/srv/$2"
}

install_from() { inside sh -c "apt-get install --yes /srv/$1/*.deb"; }

# install_named NUMBER PACKAGE...: as the guide says for a site with no repository.
install_named() { inside sh -c "apt-get install --yes --with-source /srv/$1/*.changes ${*:2}"; }

nodes_are_idle() { [[ $(inside sinfo --noheader --format=%t) == idle ]]; }

# n1 is the controller's own host, and n2 is as another.
start_slurm() {
    append /etc/slurm/slurm.conf <<'END'
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd/%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SelectType=select/cons_tres
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
MailProg=/bin/true
NodeName=n[1-2] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-17002]
PartitionName=main Nodes=ALL Default=YES State=UP
END
    # Before 23.02 cgroups cannot be disabled, but the v1 plugin stays idle.
    local cgroups=disabled
    [[ $SLURM_RELEASE != 2[0-2].* ]] || cgroups=cgroup/v1
    append /etc/slurm/cgroup.conf <<<"CgroupPlugin=$cgroups"
    inside mkdir -p /var/lib/slurm/slurmd/n{1,2}
    inside mkdir -p /srv/n2 /etc/systemd/system/slurmd.service.d
    copy_to_n2
    append /srv/other-host <"$BATS_TEST_DIRNAME/other-host"
    append /etc/systemd/system/slurmd.service.d/n1.conf <<'END'
[Service]
Environment="SLURMD_OPTIONS=-N n1"
PIDFile=
TemporaryFileSystem=/sys/class
END
    append /etc/systemd/system/slurmd-n2.service <<'END'
[Service]
ExecStart=unshare --mount sh /srv/other-host slurmd -D -N n2
KillMode=process
END
    inside systemctl daemon-reload
    inside systemctl restart munge slurmctld
    wait_for 60 inside scontrol ping
    inside systemctl restart slurmd slurmd-n2
    wait_for 60 nodes_are_idle
}

copy_to_n2() {
    inside sh -c 'rm -rf /srv/n2/* && cp -a /etc/slurm /srv/n2/'
    inside sh -c '[ ! -e /etc/slurm-sharp/sharp_slurm.conf ] || install -D -m644 -t /srv/n2/slurm-sharp /etc/slurm-sharp/sharp_slurm.conf'
}

update_n2() {
    copy_to_n2
    inside systemctl restart slurmd-n2
}

# What a host shows on which the master OpenSM runs. sharp_am knows a file's format by its content.
pose_as_subnet_manager() {
    inside mount -t tmpfs none /sys/class
    inside sh -ec 'mkdir -p "$0"; cd "$0"
        echo 4: ACTIVE >state; echo 0xa651e84a >cap_mask; echo 0x1 >lid; echo 0x1 >sm_lid' \
        /sys/class/infiniband/mlx5_0/ports/1
    inside sharp_cmd generate fat-tree --hosts 2 --rails 2 | append /var/log/opensm-subnet.lst
}

# check_nothing_started UNIT...
check_nothing_started() {
    local unit
    for unit; do
        assert_equal "$(property "$unit" UnitFileState) $(property "$unit" ActiveState)" 'disabled inactive'
    done
    run -1 inside grep -rl sharp /etc/slurm
    assert_equal "$output" ''
    run ! inside systemctl start slurm-sharp-am
    assert_equal "$(property slurm-sharp-am ExecMainStatus) $(property slurm-sharp-am SubState)" '2 failed'
}

# run_setup OPTION...: then does for the other host what setup asks for, and no more.
run_setup() {
    local report task
    report=$(inside sharp_cmd setup --json "$@") || fail "setup $*: $report"
    while read -r task; do
        case $task in
        copy*) inside install -D -m644 "${task#* }" "/srv/n2/${task#* /etc/}" ;;
        remove*) inside rm -f "/srv/n2/${task#* /etc/}" ;;
        'run systemctl restart slurmd') inside systemctl restart slurmd-n2 ;;
        'run scontrol reconfigure') inside scontrol reconfigure ;;
        *) fail "setup $* asks for: $task" ;;
        esac
    done < <(jq -r '.elsewhere[]? | del(.hosts) | to_entries[] | "\(.key) \(.value)"' <<<"$report")
}

# A node without the plugin is only a warning.
is_healthy() { inside sharp_cmd doctor >"$WORK/doctor.log" && ! grep -q 'without the plugin' "$WORK/doctor.log"; }
await_health() { wait_for 60 is_healthy || fail "$(<"$WORK/doctor.log")"; }

# go_to STAGE
go_to() {
    run_setup --stage "$1" --apply
    await_health
}

# What setup does not do: software switches, on which a job's sums are real, and the optional hooks.
add_soft_driver_and_hooks() {
    append /etc/slurm-sharp/sharp_am.cfg <<<$'driver soft\nlog_file /var/log/slurm-sharp/am.log'
    inside touch /etc/slurm-sharp/sharp_an.cfg
    append /srv/epilog <<<$'#!/bin/sh\ntouch /tmp/epilog-$SLURM_JOB_ID'
    inside chmod +x /srv/epilog
    append /etc/slurm-sharp/sharp_slurm.conf <<<'site_epilog /srv/epilog'
    inside sed -n 's/^#*\(.*logSlurmctld=\)/\1/p' "$EXAMPLES/slurm.conf" | append /etc/slurm/slurm.conf
    inside systemctl enable --quiet "${UNITS[@]}"
    inside systemctl restart "${UNITS[@]}"
    inside sharp_cmd status # with no wait, since ready means serving
    inside systemctl restart slurmctld slurmd
    update_n2
    wait_for 60 nodes_are_idle
    await_health
}

check_enforced() {
    run -0 as_user timeout 60 srun --sharp=required -N2 sharp_hello
    assert_contains "$output" 'sharp: granted'
    assert_contains "$output" 'Test Passed.'
    wait_for 20 holds_nothing inside sharp_cmd
}

# The watcher alone could grant and release, so this also looks for the hook's work.
check_job() {
    inside sh -c 'rm -f /tmp/epilog-*'
    check_enforced
    wait_for 20 inside sh -c 'ls /tmp/epilog-*'
}

is_steering() { [[ $(inside sharp_cmd status --json) == *'"current":true'* ]]; }

check_confined() {
    local unit pid
    for unit in "${UNITS[@]}"; do
        pid=$(property "$unit" MainPID)
        assert_equal "$(inside grep -E '^(Uid:.0|CapBnd|NoNewPrivs|Seccomp:)' "/proc/$pid/status" | xargs)" \
            'CapBnd: 0000000000000000 NoNewPrivs: 1 Seccomp: 2'
        assert_contains "$(inside findmnt --task "$pid" --noheadings --output OPTIONS /)" ro,
    done
    run ! as_user ls /var/lib/slurm-sharp
    assert_contains "$output" 'Permission denied'
}

holds_a_grant() { [[ $(inside sharp_cmd jobs --json) == *granted* ]]; }
grants() { inside sharp_cmd jobs --json | jq -c '.jobs[] | {cluster, job, tenant, grant, trees}'; }
kept() {
    grants
    inside sh -c 'cat /etc/slurm-sharp/* /etc/slurm/*.conf'
}

# check_upgrade COMMAND...: a running job and the site's choices outlast the command.
check_upgrade() {
    local job before unit
    local -A pids
    inside mkdir -p /etc/systemd/system/slurm-sharp-am.service.d
    append /etc/systemd/system/slurm-sharp-am.service.d/site.conf <<<$'[Service]\nNice=3'
    inside sharp_cmd tenants physics --max-jobs 7
    job=$(as_user sbatch --parsable --sharp=required -N2 --wrap \
        'until [ -e /tmp/upgraded ]; do sleep 0.2; done; srun sharp_hello' --output /tmp/job.out)
    wait_for 30 holds_a_grant
    before=$(kept)
    for unit in "${UNITS[@]}"; do pids[$unit]=$(property "$unit" MainPID); done
    logged machine "$@"
    for unit in "${UNITS[@]}"; do
        wait_for 20 has_property "$unit" ActiveState active
        assert_equal "$(property "$unit" UnitFileState)" enabled
        pid=$(property "$unit" MainPID)
        [[ $pid != "${pids[$unit]}" ]] || fail "$unit was not restarted"
    done
    assert_equal "$(kept)" "$before"
    assert_equal "$(property slurm-sharp-am Nice)" 3
    assert_contains "$(inside sharp_cmd tenants | tr -s ' ')" 'physics 0 7 '
    inside touch /tmp/upgraded
    wait_for 60 inside grep -q 'Test Passed.' /tmp/job.out || fail "job $job:" "$(inside cat /tmp/job.out)"
    wait_for 20 holds_nothing inside sharp_cmd
}

# A node's reporter is left, since it lasts as long as its slurmd.
check_daemons_ended() { run -1 inside pgrep --full 'sbin/(sharp_a[mn]|sharp_slurm watch)'; }
