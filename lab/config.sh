# shellcheck shell=bash
# The lab's directory and settings, made from the files that an administrator copies.

MAX_NODES=256
CONTROLLER_PORT=6817
FIRST_NODE_PORT=17001

# need_programs WHY PROGRAM...
need_programs() {
    local program
    for program in "${@:2}"; do
        command -v "$program" >/dev/null || die "$program is not installed; $1"
    done
}

check_installation() {
    local why='the lab needs Slurm, MUNGE, util-linux and iproute2'
    need_programs "$why" slurmctld slurmd srun sinfo unshare nsenter setsid ip hostname
    [[ $AUTH != munge ]] || need_programs "$why" munged
}

# slurm_is_at_least YY.MM
slurm_is_at_least() {
    [[ $(slurmd -V) =~ \ ([0-9]+)\.([0-9]+) ]] && ((${BASH_REMATCH[1]}${BASH_REMATCH[2]} >= ${1/./}))
}

write_key() {
    (umask 077 && head -c 128 /dev/urandom >"$LAB/etc/$1")
}

check_up_options() {
    local item
    [[ -z $NODE_COUNT || -z $TOPOLOGY$HOSTS ]] ||
        usage_error "give --nodes, or --topology with --hosts, but not both"
    [[ ${TOPOLOGY:+given} == "${HOSTS:+given}" ]] || usage_error "--topology and --hosts go together"
    if [[ ! ${NODE_COUNT:=4} =~ ^[1-9][0-9]{0,2}$ ]] || ((NODE_COUNT > MAX_NODES)); then
        usage_error "--nodes must be a number from 1 to $MAX_NODES, not \"$NODE_COUNT\""
    fi
    for item in "${AM_SETTINGS[@]}" "${SITE_SETTINGS[@]}" "${PLUGIN_ARGUMENTS[@]}"; do
        [[ $item == ?*=* && $item != *$'\n'* ]] || usage_error "\"$item\" is not KEY=VALUE"
    done
    for item in ${TOPOLOGY:+"$TOPOLOGY"} "${EXTRA_FILES[@]}"; do
        [[ -f $item && -r $item ]] || usage_error "cannot read the file $item"
    done
}

# Only what an earlier lab made is removed.
claim_directory() {
    ! namespace_find || die "a lab is already up in $LAB; end it with sharp_lab down"
    mkdir -p "$LAB" || exit
    [[ -O $LAB ]] || die "$LAB is another user's; choose one with --dir"
    local part
    for part in etc log state spool; do
        [[ ! -e $LAB/$part || -e $LAB/.sharp-lab ]] ||
            die "$LAB is not a lab's directory, and has its own $part; choose another with --dir"
    done
    umask 022
    # Other users' jobs need to get in, but a directory that is in use keeps its mode.
    [[ -n $(ls -A "$LAB") ]] || chmod go+rx "$LAB"
    rm -rf "${LAB:?}"/{etc,log,state,spool}
    mkdir "$LAB"/{etc,log,state,spool}
    touch "$LAB/.sharp-lab"
}

list_nodes() {
    [[ -n $HOSTS ]] || HOSTS="n[1-$NODE_COUNT]"
    printf 'ClusterName=lab\nSlurmctldHost=localhost\n' >"$LAB/etc/slurm.conf"
    SLURM_CONF=$LAB/etc/slurm.conf scontrol show hostnames "$HOSTS" 2>/dev/null |
        awk '!seen[$0]++' >"$LAB/etc/nodes" || true
    NODE_COUNT=$(wc -l <"$LAB/etc/nodes")
    if ((NODE_COUNT < 1 || NODE_COUNT > MAX_NODES)) || grep -qv '^[[:alnum:]_.-]*$' "$LAB/etc/nodes"; then
        usage_error "--hosts must be a host list of 1 to $MAX_NODES nodes, not \"$HOSTS\""
    fi
}

# The last value that --set gives the key, else the default.
am_setting() {
    local item value=$2
    for item in "${AM_SETTINGS[@]}"; do
        [[ ${item%%=*} != "$1" ]] || value=${item#*=}
    done
    echo "$value"
}

# As lines of a settings file. The daemons run elsewhere, so files get their whole paths.
setting_lines() {
    local item value
    for item in "$@"; do
        value=${item#*=}
        [[ ${item%%=*} != *_file || $value == /* || ! -e $value ]] || value=$PWD/$value
        [[ $value != *'#'* ]] || value="\"$value\""
        echo "${item%%=*} $value"
    done
}

write_fabric() {
    if [[ -z $TOPOLOGY ]]; then
        TOPOLOGY=$LAB/etc/fabric.ibnetdiscover
        "${PROGRAM_PREFIX}sharp_cmd" generate fat-tree --hosts "$NODE_COUNT" --rails 2 \
            --hosts-per-leaf $((NODE_COUNT > 32 ? 16 : 2)) --switch quantum2 >"$TOPOLOGY"
    fi
}

# sharp_am warns of a key that is given twice.
keep_last_values() {
    tac | awk '!/^[a-z]/ || !seen[$1]++' | tac
}

write_am_config() {
    (
        umask 077
        cat "$DATA_DIR/slurm-conf/sharp_am.cfg" - <<END | keep_last_values >"$LAB/etc/sharp_am.cfg"

# The lab's own
$(setting_lines "topology_file=$TOPOLOGY")
mode enforce
slurm_user $EUID
unix_socket $INSIDE/sharp_am.sock
persistent_dir $INSIDE/state/sharp_am
munge_socket /run/munge/munge.socket.2
$(setting_lines "${AM_SETTINGS[@]}")
END
    )
}

write_site_config() {
    local host=127.0.0.1 address arguments=conf=$INSIDE/etc/sharp_slurm.conf
    [[ $(am_setting smx_sock_addr_family auto) != ipv6 ]] || host='[::1]'
    address=$host:$(am_setting smx_sock_port 6136)
    [[ -z $CONFIGLESS ]] ||
        arguments="am_address=$address${STANDBY:+,127.0.0.1:$SECOND_AM_PORT} node_state_dir=$INSIDE/state/nodes log_file=$INSIDE/log/sharp_slurm.log"
    cat "$DATA_DIR/slurm-conf/sharp_slurm.conf" - <<END >"$LAB/etc/sharp_slurm.conf"

# The lab's own
am_address $address
controller_am_address $INSIDE/sharp_am.sock
munge_socket /run/munge/munge.socket.2
slurm_conf $INSIDE/etc/slurm.conf
node_state_dir $INSIDE/state/nodes
log_file $INSIDE/log/sharp_slurm.log
$(setting_lines "${SITE_SETTINGS[@]}")
END
    "${PROGRAM_PREFIX}sharp_slurm" settings --conf "$LAB/etc/sharp_slurm.conf" >/dev/null || exit
    # The hook reads the settings that are beside it.
    ln -s "$SBIN_DIR/${PROGRAM_PREFIX}sharp_hook" "$LAB/etc/sharp_hook"
    EXTRA="$arguments ${PLUGIN_ARGUMENTS[*]}" \
        awk '/^optional/ { $0 = $0 " " ENVIRON["EXTRA"] } 1' \
        "$DATA_DIR/slurm-conf/plugstack.conf" >"$LAB/etc/plugstack.conf"
}

our_slurm_lines() {
    local user count=${STATIC_NODE_COUNT:-$NODE_COUNT}
    user=$(id -un)
    cat <<END
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$CONTROLLER_PORT
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=/run/munge/munge.socket.2
StateSaveLocation=$INSIDE/state/slurmctld
SlurmdSpoolDir=$INSIDE/spool/%n
SlurmctldPidFile=$INSIDE/spool/slurmctld.pid
SlurmdPidFile=$INSIDE/spool/%n.pid
SlurmctldLogFile=$INSIDE/log/slurmctld.log
SlurmdLogFile=$INSIDE/log/slurmd-%n.log
TmpFS=$INSIDE/spool/%n
PlugStackConfig=$INSIDE/etc/plugstack.conf
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
ReturnToService=2
KillWait=2
NodeName=$(head -n "$count" "$LAB/etc/nodes" | paste -sd,) NodeHostname=localhost NodeAddr=127.0.0.1 Port=[$FIRST_NODE_PORT-$((FIRST_NODE_PORT + count - 1))] CPUs=2$NODE_EXTRA
PartitionName=main Nodes=ALL Default=YES State=UP
END
    echo JobSubmitPlugins=lua
    [[ -z $HOOKS ]] || printf '%s\n' {Pro,Epi}"logSlurmctld=$INSIDE/etc/sharp_hook"
}

# What a line sets: Slurm complains on every srun about a key that is given twice.
slurm_key() {
    local line=${1,,}
    case $line in
    nodename=* | partitionname=*) KEY=${line%% *} ;;
    *) KEY=${line%%=*} ;;
    esac
}

# Copies lines of slurm.conf, with these last and in place of those with their keys.
with_slurm_lines() {
    local line KEY
    local -A replaced=()
    for line; do
        slurm_key "$line"
        [[ -z $KEY ]] || replaced[$KEY]=1
    done
    while read -r line; do
        slurm_key "$line"
        [[ -n ${replaced[$KEY]-} ]] || echo "$line"
    done
    for line; do
        [[ $line =~ ^[A-Za-z]+=$ ]] || echo "$line"
    done
}

write_slurm_config() {
    our_slurm_lines | with_slurm_lines "${PART_SLURM_LINES[@]}" |
        with_slurm_lines "${SLURM_LINES[@]}" >"$LAB/etc/slurm.conf"
    cp "$DATA_DIR/slurm-conf/job_submit.lua" "$LAB/etc/"
    # slurmd wants to manage cgroups. Before 23.02 that cannot be disabled, but v1 stays idle.
    local cgroups=disabled
    slurm_is_at_least 23.02 || cgroups=cgroup/v1
    echo "CgroupPlugin=$cgroups" >"$LAB/etc/cgroup.conf"
}

write_configuration() {
    list_nodes
    write_fabric
    each_part configure
    write_am_config
    write_site_config
    write_slurm_config
    ((${#EXTRA_FILES[@]} == 0)) || cp -- "${EXTRA_FILES[@]}" "$LAB/etc/"
    write_key munge.key
}
