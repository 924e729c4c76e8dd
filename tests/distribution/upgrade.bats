#!/usr/bin/env bats
# From the last release's Debian packages to today's. Each test goes on from the one before.
# shellcheck disable=SC2016,SC2154
load common
load machine

setup_file() {
    tar -C "$WORK/last" -xf "$WORK"/last/*.tar.gz
    [[ -d $WORK/last/deb ]] || logged upgrade "$WORK"/last/*/packaging/build-deb "$WORK"/last/*.tar.gz "$WORK/last/deb"
    build_debs
    offer_debs "$WORK/last/deb" 1
    offer_debs "$WORK/deb1" 2
    before_boot sh -c 'apt-get update && for i in 1 2; do apt-get install -y -d /srv/$i/*.deb; done'
    boot
}

teardown_file() { halt; }

# As that release's guide says.
set_up_by_hand() {
    inside mkdir -p /etc/slurm-sharp
    inside cp "$EXAMPLES"/{sharp_am.cfg,sharp_slurm.conf} /etc/slurm-sharp/
    inside sharp_cmd generate fat-tree --hosts 2 --rails 2 | append /etc/slurm-sharp/fabric.ibnetdiscover
    inside cat "$EXAMPLES/plugstack.conf" | append /etc/slurm/plugstack.conf
    add_soft_driver_and_hooks
    inside sharp_cmd mode enforce
}

doctor_says() { [[ $(inside sharp_cmd doctor) == *"$1"* ]]; }

# As NEWS says, with the names that such a site knows and slurm-sharp-soft.
upgrade() {
    install_named 2 libslurm-sharp1 slurm-sharp{,-daemon,"-plugin-$SLURM_RELEASE",-soft} &&
        inside systemctl restart slurmd slurmd-n2
}

@test "the last release runs the main job, also once am_user is there" {
    start_slurm
    logged machine inside bash -c 'apt-get install --yes /srv/1/{libslurm-sharp1,slurm-sharp,slurm-sharp-daemon,slurm-sharp-plugin-*}_*.deb'
    set_up_by_hand
    check_job
    append /etc/slurm-sharp/sharp_slurm.conf <<<"am_user $(inside id -u slurm-sharp)"
    copy_to_n2
    check_job
}

@test "the upgrade keeps units, settings, state and a running job's grant" {
    local before
    before=$(inside sharp_cmd --version)
    check_upgrade upgrade
    after=$(inside sharp_cmd --version)
    [[ $after != "$before" ]]
    assert_no_match 'sharp_an is not installed' "$WORK/machine.log"
    check_job
    run -1 inside sharp_cmd doctor
    assert_contains "$output" hold_in_outage
    inside sed -i -E '/^(default_type|hold_in_outage)/d' /etc/slurm-sharp/sharp_slurm.conf
    update_n2
    await_health
}

@test "a node that was not given am_user names the line, and is not drained" {
    inside sed -i /^am_user/d /srv/n2/slurm-sharp/sharp_slurm.conf
    inside systemctl stop slurmd-n2
    sleep 1 # Slurm tells one slurmd's start from the next by whole seconds
    inside systemctl start slurmd-n2
    wait_for 60 inside journalctl --quiet --grep "put \"am_user $(inside id -u slurm-sharp)\" in sharp_slurm.conf"
    wait_for 60 doctor_says "the node's syslog says why"
    run ! as_user timeout 60 srun --sharp=required -N2 sharp_hello
    assert_contains "$output" no_plugin
    as_user timeout 60 srun -N2 true
    wait_for 20 nodes_are_idle
    update_n2
    await_health
    check_job
}

@test "setup on that site keeps its fabric, driver, hooks and limits, and leaves Slurm running" {
    local before slurm
    before=$(inside sh -c 'cat /etc/slurm/*.conf') slurm=$(property slurmctld MainPID)
    go_to enforce
    assert_equal "$(inside sh -c 'cat /etc/slurm/*.conf')" "$before"
    assert_equal "$(property slurmctld MainPID)" "$slurm"
    inside sharp_cmd status --json | json_is '.driver == "soft" and .mode == "enforce"'
    assert_contains "$(inside sharp_cmd tenants | tr -s ' ')" 'physics 0 7 '
    check_job
}

@test "the controller's package brings the scheduler plugin, which steers once setup has loaded it" {
    logged machine install_named 2 slurm-sharp-controller
    run ! is_steering
    go_to steer
    wait_for 60 is_steering
    check_job
}

@test "when its package goes, Slurm starts with its own plugin" {
    logged machine inside apt-get remove --yes slurm-sharp-steer
    inside systemctl restart slurmctld
    wait_for 60 nodes_are_idle
    check_job
}

@test "a site that has enabled sharp_an is told which package it lacks" {
    logged machine inside apt-get remove --yes slurm-sharp-soft
    assert_equal "$(property slurm-sharp-an ActiveState)" inactive
    run -0 inside sh -c 'dpkg --install /srv/2/slurm-sharp-daemon_*.deb'
    assert_contains "$output" 'needs the package slurm-sharp-soft'
}
