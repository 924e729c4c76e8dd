# shellcheck shell=bash
# The scheduler plugin.

STEER=''

steer_usage() {
    echo "  --steer            with the scheduler plugin"
}

steer_flag() {
    [[ $VERB:$1 == up:--steer ]] && STEER=yes
}

steer_check() {
    [[ -z $STEER || -e $STEER_DIR/select_cons_tres.so ]] ||
        die "--steer needs the scheduler plugin, which is built only with --with-slurm-source"
}

steer_configure() {
    [[ -n $STEER ]] || return 0
    PART_SLURM_LINES+=("PluginDir=$STEER_DIR:$SLURM_PLUGIN_DIR")
}

steer_has_daemon() {
    false
}

plugin_is_current() {
    [[ $(daemon_status) == *'"current":true'* ]]
}

steer_await() {
    ! grep -qF "PluginDir=$STEER_DIR:" "$INSIDE/etc/slurm.conf" || wait_until "$START_SECONDS" plugin_is_current ||
        die "the scheduler plugin got no snapshot:" "$(grep sharp: "$INSIDE/log/slurmctld.log")"
}
