#!/usr/bin/env bats
# The RPM packages and their scripts, on Debian: the names of their dependencies go untested.
# Each test goes on from the one before.
load common
load machine

# The Debian packages that have the libraries which the RPMs ask for.
needed_libraries() {
    rpm -qp --requires "$WORK"/rpm/*.rpm | grep -oE '^lib[^(]*\.so[.0-9]*' | grep -v sharp | sort -u |
        sed 's|^|*-linux-gnu/|' | xargs dpkg-query --search | cut -d: -f1 | sort -u
}

setup_file() {
    mkdir "$WORK/home"
    echo '%optflags -O0' >"$WORK/home/.rpmmacros"
    logged rpm "$SOURCE_DIR/scripts/slurm-source" "$WORK/slurm-source"
    SLURM_SOURCE=$WORK/slurm-source HOME=$WORK/home logged rpm "$SOURCE_DIR/packaging/build-rpm" "$TARBALL" "$WORK/rpm"
    mkdir -p "$MACHINE/changes/srv"
    find "$WORK/rpm" -name '*.rpm' ! -name '*.src.rpm' -exec cp -t "$MACHINE/changes/srv" {} +
    # shellcheck disable=SC2016,SC2046
    before_boot sh -c 'apt-get update && apt-get install -y --no-install-recommends "$0" "$@" &&
        echo /usr/lib64 >/etc/ld.so.conf.d/rpm.conf' rpm $(needed_libraries)
    boot
}

teardown_file() { halt; }

install_all() { inside sh -c 'rpm --force-debian --upgrade --replacepkgs --nodeps /srv/*.rpm'; }

@test "only the plugin's package needs libslurm" {
    assert_equal "$(rpm -qp --qf '[%{=NAME} %{REQUIRENAME}\n]' "$WORK"/rpm/*.rpm |
        sed -n 's/ libslurm\.so.*//p' | sort -u)" "slurm-sharp-plugin-$SLURM_RELEASE"
}

@test "sharp_an is in a package of its own, which only the lab's asks for" {
    assert_equal "$(rpm -qp --qf '[%{=NAME} %{FILENAMES}\n]' "$WORK"/rpm/*.rpm |
        sed -nE 's@ .*/(sbin/sharp_an|slurm-sharp-an.service)$@@p' | sort -u)" slurm-sharp-soft
    assert_equal "$(rpm -qp --qf '[%{=NAME} %{REQUIRENAME}\n][%{=NAME} %{RECOMMENDNAME}\n]' "$WORK"/rpm/*.rpm |
        grep -E ' slurm-sharp-(soft|lab)')" 'slurm-sharp-lab slurm-sharp-soft'
}

@test "installing starts nothing and leaves Slurm's files alone" {
    start_slurm
    logged machine install_all
    inside test -e /usr/lib64/slurm-sharp/steer/select_cons_tres.so
    inside test -e /usr/lib64/libnccl-profiler-slurm-sharp.so
    check_nothing_started "${UNITS[@]}"
}

@test "set up, the main job runs, and so it does on the software switches and in the lab" {
    pose_as_subnet_manager
    go_to enforce
    check_enforced
    add_soft_driver_and_hooks
    check_job
    lab_job /srv/selene inside sharp_lab
}

@test "installing over the packages keeps units, settings, state and a running job's grant" {
    check_upgrade install_all
}

@test "erasing stops the daemons, warns of slurm.conf, and keeps settings and state" {
    run -0 inside sh -c 'rpm -qa | xargs rpm --force-debian --erase --nodeps'
    assert_contains "$output" 'still names sharp_hook'
    check_daemons_ended
    inside test ! -L /usr/sbin/sharp_slurm -a -s /etc/slurm-sharp/sharp_am.cfg
    [[ $(inside ls /var/lib/slurm-sharp) ]]
}
