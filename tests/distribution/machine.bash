# shellcheck shell=bash disable=SC2154
# A private Debian machine under systemd, and what an administrator does on it.

MACHINE=$WORK/machine-$(basename "$BATS_TEST_FILENAME" .bats)
EXAMPLES=/usr/share/slurm-sharp/slurm-conf
UNITS=(slurm-sharp-am slurm-sharp-an slurm-sharp-watch)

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

# offer_debs DIRECTORY NUMBER: for install_from
offer_debs() {
    mkdir -p "$MACHINE/changes/srv/$2"
    find "$1" -name '*.deb' ! -name '*dbgsym*' -exec cp -t "$MACHINE/changes/srv/$2" {} +
}

install_from() { inside sh -c "apt-get install --yes --no-install-recommends /srv/$1/*.deb"; }

nodes_are_idle() { [[ $(inside sinfo --noheader --format=%t) == idle ]]; }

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
    inside systemctl restart munge slurmctld
    inside systemd-run --quiet slurmd -D -N n1
    inside systemd-run --quiet slurmd -D -N n2
    wait_for 60 nodes_are_idle
}

check_nothing_started() {
    local unit
    for unit in "${UNITS[@]}"; do
        assert_equal "$(property "$unit" UnitFileState) $(property "$unit" ActiveState)" 'disabled inactive'
    done
    run -1 inside grep -rl sharp /etc/slurm
    assert_equal "$output" ''
    run ! inside systemctl start slurm-sharp-am
    assert_equal "$(property slurm-sharp-am ExecMainStatus) $(property slurm-sharp-am SubState)" '2 failed'
}

set_up_cluster() {
    inside mkdir -p /etc/slurm-sharp
    inside cp "$EXAMPLES"/{sharp_am.cfg,sharp_slurm.conf} /etc/slurm-sharp/
    inside sharp_cmd generate fat-tree --hosts 2 --rails 2 | append /etc/slurm-sharp/fabric.ibnetdiscover
    append /etc/slurm-sharp/sharp_am.cfg <<<$'topology_file /etc/slurm-sharp/fabric.ibnetdiscover\ndriver soft\nlog_file /var/log/slurm-sharp/am.log'
    inside touch /etc/slurm-sharp/sharp_an.cfg
    append /srv/epilog <<<$'#!/bin/sh\ntouch /tmp/epilog-$SLURM_JOB_ID'
    inside chmod +x /srv/epilog
    append /etc/slurm-sharp/sharp_slurm.conf <<<'site_epilog /srv/epilog'
    inside cat "$EXAMPLES/plugstack.conf" | append /etc/slurm/plugstack.conf
    inside sed -n 's/^#*\(.*logSlurmctld=\)/\1/p' "$EXAMPLES/slurm.conf" | append /etc/slurm/slurm.conf
    inside systemctl enable --quiet --now "${UNITS[@]}"
    inside sharp_cmd status # with no wait, since ready means serving
    inside systemctl restart slurmctld
    wait_for 60 nodes_are_idle
    wait_for 20 inside sharp_cmd doctor
    inside sharp_cmd mode enforce
}

# The watcher alone could grant and release, so this also looks for the hook's work.
check_job() {
    inside sh -c 'rm -f /tmp/epilog-*'
    run -0 as_user timeout 60 srun --sharp=required -N2 sharp_hello
    assert_contains "$output" 'Test Passed.'
    wait_for 20 inside sh -c 'ls /tmp/epilog-*'
    wait_for 20 holds_nothing inside sharp_cmd
}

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
kept() {
    inside sharp_cmd jobs --json | jq -c '.jobs[] | {cluster, job, tenant, grant, trees}'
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
