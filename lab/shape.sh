# shellcheck shell=bash
# The shapes that a site's Slurm can have: its users, its authentication, configless nodes, a backup
# controller, slurmrestd and a dynamic node. etc/shape.env tells them to the program inside the lab.

MAX_USERS=99
FIRST_UID=4000 # slurmrestd's; userN has the Nth after it
REST_PORT=6820
AUTH=munge USER_COUNT=0 CONFIGLESS='' BACKUP='' RESTD='' DYNAMIC_NODE='' DYNAMIC_HOST=''
RUN_USER='' RUN_HOST=''

shape_usage() {
    cat <<'END'
  --users N          unprivileged users, user1 to userN, who exist only in the lab; needs root
  --auth slurm       auth/slurm, and no munged; needs Slurm 23.11 or later
  --configless       the nodes fetch Slurm's settings from slurmctld, and see no others
  --backup           a backup controller on the host ctl2; its NAME is slurmctld2
  --restd            slurmrestd on 127.0.0.1:6820, for tokens from scontrol token; needs root
  --dynamic NODE     the last host is not in slurm.conf, and registers itself under this name
  --user USER        for run: as this user, in that user's home
  --on HOST          for run: with only what ctl2, or a configless or dynamic node, can see
END
}

shape_flag() {
    case $VERB:$1 in
    up:--configless) CONFIGLESS=yes ;;
    up:--backup) BACKUP=yes ;;
    up:--restd) RESTD=yes ;;
    *) return 1 ;;
    esac
}

shape_option() {
    case $VERB:$1 in
    up:--users)
        [[ $2 =~ ^[1-9][0-9]?$ ]] || usage_error "--users must be a number from 1 to $MAX_USERS, not \"$2\""
        USER_COUNT=$2
        ;;
    up:--auth)
        [[ $2 =~ ^(munge|slurm)$ ]] || usage_error "--auth is munge or slurm, not \"$2\""
        AUTH=$2
        ;;
    up:--dynamic)
        [[ $2 =~ ^[[:alnum:]][[:alnum:]_.-]*$ ]] || usage_error "--dynamic needs one node's name, not \"$2\""
        DYNAMIC_NODE=$2
        ;;
    run:--user) RUN_USER=$2 ;;
    run:--on) RUN_HOST=$2 ;;
    *) return 1 ;;
    esac
}

shape_check() {
    [[ $AUTH != slurm ]] || slurm_is_at_least 23.11 ||
        die "--auth slurm needs Slurm 23.11 or later, and this is $(slurmd -V)"
    ((EUID == 0 || USER_COUNT == 0)) || die "--users needs root"
    [[ -n $RESTD ]] || return 0
    ((EUID == 0)) || die "--restd needs root, to give slurmrestd a user of its own"
    need_programs '--restd needs it' slurmrestd
}

list_users() {
    seq -f user%g "$USER_COUNT"
}

# Ours come first, so they hide the machine's own with the same name or number.
write_users() {
    local user uid=$FIRST_UID
    for user in slurmrestd $(list_users); do
        echo "$user:x:$uid:$uid::$INSIDE/state/home/$user:/bin/sh" >>"$LAB/etc/passwd"
        echo "$user:x:$uid:" >>"$LAB/etc/group"
        install -d -o $uid -g $uid "$LAB/state/home/$user"
        uid=$((uid + 1))
    done
    cat /etc/passwd >>"$LAB/etc/passwd"
    cat /etc/group >>"$LAB/etc/group"
}

# A dynamic node can have no port but SlurmdPort, so a lab has only one.
configure_dynamic_node() {
    ((NODE_COUNT > 1)) || usage_error "--dynamic needs two hosts or more"
    DYNAMIC_HOST=$(tail -n 1 "$LAB/etc/nodes")
    sed -i '$d' "$LAB/etc/nodes"
    ! grep -qxF -- "$DYNAMIC_NODE" "$LAB/etc/nodes" || usage_error "--dynamic $DYNAMIC_NODE names another node"
    echo "$DYNAMIC_NODE" >>"$LAB/etc/nodes"
    # shellcheck disable=SC2034  # another part of the lab reads it
    STATIC_NODE_COUNT=$((NODE_COUNT - 1))
    PART_SLURM_LINES+=("MaxNodeCount=$NODE_COUNT" "SlurmdPort=$((FIRST_NODE_PORT + NODE_COUNT - 1))"
        TreeWidth=65533)
}

shape_configure() {
    local name
    [[ $USER_COUNT -eq 0 && -z $RESTD ]] || write_users
    if [[ $AUTH == slurm ]]; then
        write_key slurm.key
        PART_SLURM_LINES+=(AuthType=auth/slurm CredType=cred/slurm AuthInfo=)
    fi
    if [[ -n $RESTD ]]; then
        write_key jwt.key
        PART_SLURM_LINES+=(AuthAltTypes=auth/jwt "AuthAltParameters=jwt_key=$INSIDE/etc/jwt.key")
    fi
    [[ -z $CONFIGLESS ]] || PART_SLURM_LINES+=(SlurmctldParameters=enable_configless PlugStackConfig=)
    if [[ -n $BACKUP ]]; then
        echo ctl1 >"$LAB/etc/hostname" # Slurm takes "localhost" for whichever host reads the file
        PART_SLURM_LINES+=('SlurmctldHost=ctl1(127.0.0.1)' 'SlurmctldHost=ctl2(127.0.0.2)'
            SlurmctldTimeout=10 MessageTimeout=5 CommunicationParameters=NoCtldInAddrAny)
    fi
    [[ -z $DYNAMIC_NODE ]] || configure_dynamic_node
    [[ -z $BACKUP$DYNAMIC_NODE ]] ||
        printf '127.0.0.1 localhost ctl1 %s\n127.0.0.2 ctl2\n' "$DYNAMIC_HOST" >"$LAB/etc/hosts"
    for name in AUTH USER_COUNT CONFIGLESS BACKUP RESTD DYNAMIC_NODE DYNAMIC_HOST; do
        printf '%s=%q\n' "$name" "${!name}"
    done >"$LAB/etc/shape.env"
}

# Whether it is a host apart from the controller's.
is_apart() {
    [[ -n $BACKUP && $1 == ctl2 ]] || { is_node "$1" && [[ -n $CONFIGLESS || $1 == "$DYNAMIC_NODE" ]]; }
}

# run_on HOST COMMAND...: replaces this process.
run_on() {
    local -a as_user=()
    is_apart "$1" || usage_error "--on takes ctl2, or a node that is configless or dynamic; this lab has no such \"$1\""
    ((EUID == 0)) || as_user=(--map-current-user --keep-caps)
    exec unshare "${as_user[@]}" --mount --uts "$SELF" inside become_host "$@"
}

# No other host sees sharp_am's Unix socket. ctl2 has its own spool, since with the same pid file one
# slurmctld would end the other.
become_host() {
    local directory=$PWD part
    local -a shared=(etc log state spool)
    if [[ $1 == ctl2 ]]; then
        shared=(etc log state)
        hostname ctl2
        [[ $AUTH != slurm ]] || mount --bind "$INSIDE/spool/ctl2" /run/slurmctld
    elif [[ -n $CONFIGLESS ]]; then
        shared=(log state spool)
        export SLURM_CONF=$INSIDE/spool/$1/conf-cache/slurm.conf
    fi
    [[ $1 != "$DYNAMIC_NODE" ]] || hostname "$DYNAMIC_HOST"
    cd "$INSIDE" || exit
    mount -t tmpfs -o mode=755 tmpfs "$INSIDE"
    mkdir "$INSIDE"/{etc,log,state,spool}
    for part in "${shared[@]}"; do mount --no-canonicalize --bind "$part" "$INSIDE/$part"; done
    if [[ $AUTH == slurm && ! -e $INSIDE/etc/slurm.key ]]; then
        cp -p etc/slurm.key "$INSIDE/etc"
        export SLURM_SACK_KEY=$INSIDE/etc/slurm.key
    fi
    cd "$directory" 2>/dev/null || cd /
    exec "${@:2}"
}

# run_as USER COMMAND...: replaces this process.
run_as() {
    [[ -d $INSIDE/state/home/$1 && $1 =~ ^[a-z0-9]+$ ]] || usage_error "this lab has no user \"$1\""
    cd "$INSIDE/state/home/$1" || exit
    HOME=$PWD USER=$1 LOGNAME=$1 exec setpriv --reuid="$1" --regid="$1" --clear-groups -- "${@:2}"
}

shape_prepare_run() {
    [[ -z $RUN_USER ]] || OPERANDS=("$SELF" inside run_as "$RUN_USER" "${OPERANDS[@]}")
    [[ -z $RUN_HOST ]] || OPERANDS=("$SELF" inside run_on "$RUN_HOST" "${OPERANDS[@]}")
}

shape_has_daemon() {
    [[ -n $BACKUP && $1 == slurmctld2 || -n $RESTD && $1 == slurmrestd ]]
}

launch_slurmrestd() {
    local -a plugins=()
    # Its routes for accounting end it if there is no slurmdbd.
    accounting_has_daemon slurmdbd || ! slurm_is_at_least 23.11 || plugins=(-s slurmctld)
    spawn slurmrestd "$SELF" inside run_as slurmrestd env SLURM_JWT=daemon \
        slurmrestd -a rest_auth/jwt "${plugins[@]}" "127.0.0.1:$REST_PORT"
}

shape_launch() {
    local has=CPUs=2
    local -a slurmd=(slurmd -D -N "$1")
    if shape_has_daemon "$1" && [[ $1 == slurmrestd ]]; then
        launch_slurmrestd
    elif shape_has_daemon "$1"; then
        mkdir -p "$INSIDE/spool/ctl2" /run/slurmctld
        spawn "$1" "$SELF" inside run_on ctl2 slurmctld -D -i -L "$INSIDE/log/slurmctld2.log"
    elif is_apart "$1"; then
        mkdir -p "$INSIDE/spool/$1"
        [[ -z $CONFIGLESS ]] || slurmd=(env -u SLURM_CONF "${slurmd[@]}" --conf-server "127.0.0.1:$CONTROLLER_PORT")
        ((GPU_COUNT == 0)) || has+=" Gres=gpu:$GPU_COUNT"
        [[ $1 != "$DYNAMIC_NODE" ]] || slurmd+=(-Z --conf "$has")
        spawn_node "$1" "$SELF" inside run_on "$1" "${slurmd[@]}"
    else
        return 1
    fi
}

shape_is_serving() {
    case $1 in
    slurmctld2) controller_is_up 127.0.0.2 backup ;;
    slurmrestd) is_listening "$REST_PORT" ;;
    esac
}

shape_await() {
    local name
    for name in slurmctld2 slurmrestd; do
        ! shape_has_daemon "$name" || start_daemon "$name"
    done
}
