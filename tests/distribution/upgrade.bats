#!/usr/bin/env bats
# From the last release's Debian packages to today's. Each test goes on from the one before.
# shellcheck disable=SC2016,SC2154
load common
load machine

setup_file() {
    export DEB_BUILD_OPTIONS
    DEB_BUILD_OPTIONS="nocheck noopt noautodbgsym parallel=$(nproc)"
    tar -C "$WORK/last" -xf "$WORK"/last/*.tar.gz
    logged upgrade "$WORK"/last/*/packaging/build-deb "$WORK"/last/*.tar.gz "$WORK/last/deb"
    [[ -d $WORK/deb1 ]] || logged upgrade "$SOURCE_DIR/packaging/build-deb" "$TARBALL" "$WORK/deb1"
    offer_debs "$WORK/last/deb" 1
    offer_debs "$WORK/deb1" 2
    before_boot sh -c 'apt-get update && for i in 1 2; do apt-get install -y --no-install-recommends -d /srv/$i/*.deb; done'
    boot
}

teardown_file() { halt; }

is_steering() { [[ $(inside sharp_cmd status --json) == *'"current":true'* ]]; }

@test "the last release runs the main job" {
    start_slurm
    logged machine install_from 1
    set_up_cluster
    check_job
}

@test "the upgrade keeps units, settings, state and a running job's grant" {
    local before
    before=$(inside sharp_cmd --version)
    check_upgrade install_from 2
    after=$(inside sharp_cmd --version)
    [[ $after != "$before" ]]
    check_job
    run -1 inside sharp_cmd doctor
    assert_contains "$output" hold_in_outage
    inside sed -i -E '/^(default_type|hold_in_outage)/d' /etc/slurm-sharp/sharp_slurm.conf
    inside sharp_cmd doctor
}

@test "the packaged scheduler plugin steers once PluginDir names it" {
    run ! is_steering
    inside sh -c 'echo "PluginDir=$(echo /usr/lib/*/slurm-sharp/steer):$(echo /usr/lib/*/slurm-wlm)" >>/etc/slurm/slurm.conf'
    inside systemctl restart slurmctld
    wait_for 60 is_steering
    check_job
}

@test "when its package goes, Slurm starts with its own plugin" {
    logged machine inside apt-get remove --yes slurm-sharp-steer
    inside systemctl restart slurmctld
    wait_for 60 nodes_are_idle
    check_job
}
