#!/usr/bin/env bats
# The RPM packages and their scripts, on Debian: the names of their dependencies go untested.
# Each test goes on from the one before.
load common
load machine

setup_file() {
    mkdir "$WORK/home"
    echo '%optflags -O0' >"$WORK/home/.rpmmacros"
    HOME=$WORK/home logged rpm "$SOURCE_DIR/packaging/build-rpm" "$TARBALL" "$WORK/rpm"
    mkdir -p "$MACHINE/changes/srv"
    find "$WORK/rpm" -name '*.rpm' ! -name '*.src.rpm' -exec cp -t "$MACHINE/changes/srv" {} +
    # shellcheck disable=SC2016
    before_boot sh -c 'apt-get update && apt-get install -y --no-install-recommends rpm libcurl4 \
        libevent-extra-2.1-7 libevent-openssl-2.1-7 $0 && echo /usr/lib64 >/etc/ld.so.conf.d/rpm.conf' \
        "$(dpkg-query --show --showformat '${Depends}' libslurm-dev | grep -oE 'libslurm[0-9]+')"
    boot
}

teardown_file() { halt; }

install_all() { inside sh -c 'rpm --force-debian --upgrade --replacepkgs --nodeps /srv/*.rpm'; }

@test "only the plugin's package needs libslurm" {
    assert_equal "$(rpm -qp --qf '[%{=NAME} %{REQUIRENAME}\n]' "$WORK"/rpm/*.rpm |
        sed -n 's/ libslurm\.so.*//p' | sort -u)" "slurm-sharp-plugin-$SLURM_RELEASE"
}

@test "installing starts nothing and leaves Slurm's files alone" {
    start_slurm
    logged machine install_all
    check_nothing_started
}

@test "set up as the guide says, the main job runs, and so it does in the lab" {
    set_up_cluster
    check_job
    lab_job /srv/selene inside sharp_lab
}

@test "installing over the packages keeps units, settings, state and a running job's grant" {
    check_upgrade install_all
}

@test "erasing stops the daemons, warns of slurm.conf, and keeps settings and state" {
    run -0 inside sh -c 'rpm -qa | xargs rpm --force-debian --erase --nodeps'
    assert_contains "$output" 'still names sharp_hook'
    run -1 inside pgrep '^sharp_'
    inside test ! -L /usr/sbin/sharp_slurm -a -s /etc/slurm-sharp/sharp_am.cfg
    [[ $(inside ls /var/lib/slurm-sharp) ]]
}
