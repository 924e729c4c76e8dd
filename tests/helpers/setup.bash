# shellcheck shell=bash disable=SC2154,SC2016,SC2034
# A scratch host for `sharp_cmd setup`: $HOST's directories are mounted, in a private namespace, over
# /etc and over the installation's etc and var. So nothing can reach this machine's own.
# shellcheck source=tests/helpers/lab.bash
. "$(dirname "${BASH_SOURCE[0]}")/lab.bash"

DAEMON_UID=977
MOUNT_HOST='mount --bind "$HOST/etc" /etc && mount --bind "$HOST/conf" "$PREFIX/etc" &&
    mount --bind "$HOST/var" "$PREFIX/var"'

make_host() {
    need_other_user
    export HOST=$BATS_TEST_TMPDIR/host PREFIX
    PREFIX=$(realpath "$(dirname "$(command -v sharp_cmd)")/..")
    CONF=$HOST/conf/slurm-sharp
    STEER=$PREFIX/lib/slurm-sharp/steer
    mkdir -p "$HOST"/{etc/slurm,conf,var/lib,var/run,units,bin} "$PREFIX"/{etc,var}
    install -d -o "$DAEMON_UID" "$HOST"/var/{lib,run}/slurm-sharp
    cp -a /etc/{alternatives,ld.so.cache,nsswitch.conf} "$HOST/etc/"
    printf '%s\n' root:x:0:0::/:/bin/sh slurm:x:976:976::/:/bin/sh nobody:x:65534:65534::/:/bin/sh \
        "slurm-sharp:x:$DAEMON_UID:$DAEMON_UID::/:/bin/sh" >"$HOST/etc/passwd"
    printf '%s\n' root:x:0: "slurm-sharp:x:$DAEMON_UID:" >"$HOST/etc/group"
    printf '127.0.0.1 localhost ctl1\n127.0.0.2 ctl2\n' >"$HOST/etc/hosts"
    touch "$HOST"/{etc/scratch-host,calls,units/slurmctld.active}
    cp "$SOURCE_DIR/tests/helpers/systemctl" "$HOST/bin/"
    printf '#!/bin/sh\necho "udevadm $*" >>"$HOST/calls"\n' >"$HOST/bin/udevadm"
    chmod +x "$HOST"/bin/*
}

# A host with no Slurm but its files: scontrol and sharp_slurm are stand-ins, and sharp_am is real.
make_plain_host() {
    make_host
    sharp_cmd generate fat-tree --hosts 2 --switch quantum2 >"$HOST/etc/fabric"
    printf '%s\n' ClusterName=Big 'SlurmctldHost=ctl1(127.0.0.1)' SlurmUser=slurm \
        SelectType=select/cons_tres >"$HOST/etc/slurm/slurm.conf"
    cat >"$HOST/bin/scontrol" <<'END'
#!/bin/sh
case $1 in
--version) echo "slurm-wlm ${SLURM_RELEASE:-22.05}.8" ;;
show) echo 'PluginDir               = /stock' ;;
ping) printf 'Slurmctld(%s) at ctl is UP\n' primary backup ;;
*) echo "scontrol $*" >>"$HOST/calls" ;;
esac
END
    printf '#!/bin/sh\necho %s\n' "'{\"findings\":[]}'" >"$HOST/bin/sharp_slurm"
    chmod +x "$HOST"/bin/*
    mkdir -p "$HOST/sys"
}

# A running Slurm with nothing of ours. Its controller is also its nodes' host, unless it is configless.
make_lab_host() {
    make_host
    lab_up --nodes 2 "$@"
    sharp_lab kill watch
    sharp_lab kill sharp_am
    cp etc/fabric.ibnetdiscover "$HOST/etc/fabric"
    [[ ! -e etc/passwd ]] || grep ^user etc/passwd >>"$HOST/etc/passwd" || true
    mkdir lab-files
    mv etc/{sharp_am.cfg,sharp_slurm.conf,plugstack.conf,job_submit.lua} lab-files/
    sed -i '/^JobSubmitPlugins=/d' etc/slurm.conf
    in_lab sh -c "$MOUNT_HOST"
    touch "$HOST/units/slurmd.active"
    on_host systemctl restart slurmctld
    if grep -q enable_configless etc/slurm.conf; then
        rm "$HOST/units/slurmd.active"
        restart_distant_nodes
    else
        on_host systemctl restart slurmd
    fi
    : >"$HOST/calls"
}

# These see none of the controller's files, and have no user slurm-sharp.
restart_distant_nodes() {
    grep -v ^slurm-sharp: "$HOST/etc/passwd" >"$HOST/node-passwd"
    in_lab unshare --mount bash -ec 'umount "$PREFIX/etc" "$PREFIX/var"
        mount -t tmpfs tmpfs "$PREFIX/var"
        mount --bind "$HOST/node-passwd" /etc/passwd
        for node in $(</run/sharp-lab/etc/nodes); do
            sharp_lab inside kill_daemon "$node" TERM
            sharp_lab inside start_daemon "$node"
        done' 3>&-
}

on_host() {
    if [[ -n ${SHARP_LAB_DIR-} ]]; then
        LAB_TIMEOUT=120 in_lab env PATH="$HOST/bin:$PATH" sh -c 'test -e /etc/scratch-host && exec "$@"' - "$@" 3>&-
        return
    fi
    env -u SLURM_CONF PATH="$HOST/bin:$PATH" timeout 120 unshare --mount --net --uts sh -c "$MOUNT_HOST"' &&
        mount --bind "$HOST/bin/sharp_slurm" "$PREFIX/sbin/sharp_slurm" && mount --bind "$HOST/sys" /sys/class &&
        hostname "${HOST_NAME:-ctl1}" && exec "$@"' - "$@" 3>&-
}

# A teardown must call it.
end_host() {
    local file
    [[ -n ${HOST-} ]] || return 0
    [[ -n ${BATS_TEST_COMPLETED-} ]] || tail "$HOST/calls" "$HOST"/*.log || true
    [[ -z ${SHARP_LAB_DIR-} ]] || { lab_down; return; }
    for file in "$HOST"/units/*.active; do
        [[ ! -s $file ]] || on_host systemctl stop "$(basename "$file" .active)"
    done
}

# setup_with OPTION...: the scratch host can find its fabric only in a file.
setup_with() { on_host sharp_cmd setup --topology /etc/fabric "$@"; }

# Every byte, owner, mode and link, and the units' state. The daemon's own state is to outlast setup.
host_state() {
    local -a places=("$HOST"/{etc,conf,var} ${SHARP_LAB_DIR:+"$SHARP_LAB_DIR/etc"})
    local -a skip=('(' -path "$HOST/var/*/slurm-sharp" -o -name alternatives -o -name slurm-sharp-node ')' -prune -o)
    find "${places[@]}" "${skip[@]}" -printf '%p %y %m %U:%G %l\n' -type f -exec cksum {} + | sort
    ls "$HOST/units"
}

# Prints the commands since the last time, with commas between.
calls() {
    paste -sd, "$HOST/calls" | sed 's/systemctl //g; s/slurm-sharp-//g'
    : >"$HOST/calls"
}

# follow WORD: runs the block of docs/admin.md that has the word, with the lab's paths for the packages'.
follow() {
    local script
    script=$(recipe admin.md "$1" | sed -E "s,/etc/slurm/,/run/sharp-lab/etc/,g; s,/etc/slurm-sharp,$PREFIX&,g
        s,/usr/(share|sbin),$PREFIX/\1,g; s,/usr/lib/x86_64-linux-gnu,$PREFIX/lib,g")
    [[ -n $script ]] && on_host bash -e -c "$script" </dev/null
}

# job_sees TEXT SRUN_OPTION...: of a user who sets the variable, as people do without us.
job_sees() {
    assert_equal "$(in_lab env NCCL_COLLNET_ENABLE=1 srun "${@:2}" sh -c 'echo "[$SHARP_GRANT] $NCCL_COLLNET_ENABLE"' | sort -u)" "$1"
}
