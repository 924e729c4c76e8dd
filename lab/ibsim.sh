# shellcheck shell=bash
# The lab on a simulated InfiniBand fabric: ibsim, with OpenSM on it, which sharp_am discovers.

FABRIC='file' MANAGER=''

ibsim_usage() {
    cat <<'END'
  --fabric ibsim     run the fabric in the simulator ibsim, under OpenSM; sharp_am discovers it
  --manager PLACE    with that: where OpenSM and sharp_am are attached (default: the first leaf)

With --fabric ibsim, NAME may also be opensm, or opensm2, a standby that is not started by itself.
       sharp_lab pull    [--dir D] PLACE[:PORT]...    unplug all its cables, or that port's
       sharp_lab restore [--dir D] PLACE[:PORT]...    plug them in again
       sharp_lab console [--dir D] LINE...            commands for ibsim itself, such as Help
PLACE is a switch's name or GUID, a host, or HOST/ADAPTER.
END
}

ibsim_option() {
    case $VERB:$1 in
    up:--fabric) [[ $2 =~ ^(file|ibsim)$ ]] || usage_error "--fabric is file or ibsim, not \"$2\"" ;;&
    up:--fabric) FABRIC=$2 ;;
    up:--manager) MANAGER=$2 ;;
    *) return 1 ;;
    esac
}

# ibsim_nodes NET_FILE PLACE: prints ibsim's names for the nodes there.
ibsim_nodes() {
    PLACE=${2,,} awk -F '"' '
        BEGIN { place = guid = ENVIRON["PLACE"]; sub(/^0x0*/, "", guid) }
        /^(Switch|Ca|Rt)/ {
            id = $2; sub(/^.-0*/, "", id)
            split(name = tolower($4), words, " "); host = words[1]; sub(/\..*/, "", host)
            if (place ~ /^0x/ ? id == guid : name == place ||
                /^Ca/ && (host == place || host "/" words[2] == place)) print $2
        }' "$1"
}

# The switches that have a host, and then the others.
ibsim_switches() {
    awk -F '"' '/^(Switch|Ca|Rt)/ { at = /^Switch/ ? $2 : ""; if (at) others[++count] = at }
        at && $2 ~ /^H-/ && !/Aggregation Node/ && !seen[at]++ { print at }
        END { for (i = 1; i <= count; i++) if (!seen[others[i]]) print others[i] }' "$1"
}

ibsim_find_preload() {
    local file
    for file in /usr{,/local}/lib{,64,/*-linux-*}/umad2sim/libumad2sim.so; do
        [[ ! -f $file ]] || { echo "$file" && return; }
    done
    return 1
}

# Managers sit on switches unless told otherwise, so that no host loses a rail to them.
ibsim_write_environment() {
    local net=$LAB/etc/ibsim.net preload
    local -a switches places
    if ! preload=$(ibsim_find_preload) || ! hash ibsim opensm 2>/dev/null; then
        die "--fabric ibsim needs ibsim, libumad2sim and opensm"
    fi
    "${PROGRAM_PREFIX}sharp_cmd" fabric --topology "$TOPOLOGY" --ibsim >"$net" || exit
    mapfile -t switches < <(ibsim_switches "$net")
    places=("${switches[@]}")
    [[ -z $MANAGER ]] || mapfile -t places < <(ibsim_nodes "$net" "$MANAGER")
    ((${#places[@]})) || usage_error "the fabric has no ${MANAGER:-switch} for the managers"
    printf '%s=%q\n' IBSIM_PRELOAD "$preload" IBSIM_MANAGER "${places[0]}" \
        IBSIM_STANDBY "${switches[1]-}" >"$LAB/etc/ibsim.env"
    # ibsim's library upsets a process with many descriptors, so only the helper gets it.
    printf '#!/usr/bin/env bash\ncd %q && SIM_HOST=%q LD_PRELOAD=%q exec %q "$@"\n' \
        "$INSIDE/spool" "${places[0]}" "$preload" "$SBIN_DIR/${PROGRAM_PREFIX}sharp_discover" \
        >"$LAB/etc/sharp_discover"
    chmod +x "$LAB/etc/sharp_discover"
}

ibsim_configure() {
    if [[ $FABRIC != ibsim ]]; then
        [[ -z $MANAGER ]] || usage_error "--manager needs --fabric ibsim"
        AM_SETTINGS=(sa_sr_enable=FALSE "${AM_SETTINGS[@]}") # this machine's fabric is not ours
        return
    fi
    ibsim_write_environment
    echo 'Default=0x7fff: ALL=full;' >"$LAB/etc/partitions.conf"
    printf 'sminfo_polling_timeout 500\npolling_retry_number 2\n' >"$LAB/etc/opensm.conf"
    AM_SETTINGS=('topology_file=(null)' fabric_update_interval=1
        "discovery_helper=$INSIDE/etc/sharp_discover" "${AM_SETTINGS[@]}")
    # ibsim takes ten clients, which a job's tasks would use up by asking the SA all at once.
    SITE_SETTINGS=(sr_query_source=1 "${SITE_SETTINGS[@]}")
}

ibsim_is_in_use() {
    [[ -f $1/etc/ibsim.env ]] || return
    # shellcheck source=/dev/null
    . "$1/etc/ibsim.env"
}

ibsim_has_daemon() {
    [[ $1 =~ ^opensm2?$ ]] && ibsim_is_in_use "$INSIDE"
}

ibsim_start() {
    local net=$INSIDE/etc/ibsim.net
    local -a sizes
    ibsim_is_in_use "$INSIDE" || return 0
    read -ra sizes < <(awk '/^(Switch|Ca|Rt)/ { nodes++; switches += /^S/; ports += $2 + 1 }
        END { print "-N", nodes + 1, "-S", switches + 1, "-P", ports + 1 }' "$net")
    mkfifo -m 600 "$INSIDE/spool/ibsim.console"
    # shellcheck disable=SC2016 # it spins if its input ever ends
    spawn ibsim env -u IBSIM_SOCKNAME sh -c 'exec "$@" <>"$0"' "$INSIDE/spool/ibsim.console" \
        ibsim -s "${sizes[@]}" -L 49152 "$net"
    await ibsim
    START_SECONDS=600 start_daemon opensm # routing thousands of switches takes minutes
}

ibsim_launch() {
    local home=$INSIDE/state/$1 place
    ibsim_has_daemon "$1" || return
    place=$IBSIM_MANAGER
    [[ $1 == opensm ]] || place=${IBSIM_STANDBY:?opensm2 needs a second leaf or spine}
    mkdir -p "$home"
    : >"$INSIDE/log/$1.log"
    spawn "$1" env -C "$home" -u IBSIM_SOCKNAME SIM_HOST="$place" LD_PRELOAD="$IBSIM_PRELOAD" \
        OSM_TMP_DIR="$home" OSM_CACHE_DIR="$home" opensm -F "$INSIDE/etc/opensm.conf" \
        -P "$INSIDE/etc/partitions.conf" -f "$INSIDE/log/$1.log" -d2 -p "$([[ $1 == opensm ]] && echo 2 || echo 1)"
}

ibsim_is_listening() {
    grep -q '@sim:out9' /proc/net/unix
}

ibsim_is_serving() {
    ibsim_has_daemon "$1" && grep -qE 'SUBNET UP|Entering STANDBY' "$INSIDE/log/$1.log"
}

# So ibnetdiscover, saquery and libsharp see the simulated fabric, from the managers' place.
ibsim_prepare_run() {
    ibsim_is_in_use "$LAB" || return 0
    unset IBSIM_SOCKNAME
    export SIM_HOST=${SIM_HOST:-$IBSIM_MANAGER} LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$IBSIM_PRELOAD
}

ibsim_has_verb() {
    [[ $1 =~ ^(pull|restore|console)$ ]]
}

ibsim_has_echoed() {
    grep -qF "$1" "$LAB/log/ibsim.out"
}

# Prints what ibsim says to these commands. It echoes comments, which mark the two ends.
ibsim_console() {
    local mark="# $$ $RANDOM"
    printf '%s\n' "$mark begin" "$@" "$mark end" 1<>"$LAB/spool/ibsim.console"
    wait_until 20 ibsim_has_echoed "$mark end" || die "ibsim does not answer"
    sed -n "/$mark begin/,\$ { s/.*$mark begin//; /$mark end/ { s/$mark end.*//; p; q; }; p; }" \
        "$LAB/log/ibsim.out" | sed 's/sim> //g; /^ibwarn/d; /^$/d'
}

ibsim_verb() {
    local place node port said word=Unlink
    local -a lines=() nodes
    ibsim_has_verb "$1" || return 0
    [[ $1 == console ]] || ibsim_is_in_use "$LAB" || return 0
    if ! namespace_find || ! ibsim_is_in_use "$LAB"; then
        die "no lab of yours with --fabric ibsim is up in $LAB"
    fi
    (($# > 1)) || usage_error "$1 needs an operand"
    [[ $1 != console ]] || { ibsim_console "${@:2}" && return; }
    [[ $1 == pull ]] || word=ReLink
    for place in "${@:2}"; do
        port=''
        [[ ! $place =~ ^(.*):([0-9]+)$ ]] || place=${BASH_REMATCH[1]} port="[${BASH_REMATCH[2]}]"
        mapfile -t nodes < <(ibsim_nodes "$LAB/etc/ibsim.net" "$place")
        ((${#nodes[@]})) || usage_error "the fabric has no \"$place\""
        for node in "${nodes[@]}"; do
            lines+=("$word \"$node\"$port")
        done
    done
    said=$(ibsim_console "${lines[@]}")
    [[ $said != *'# '* ]] || die "${said#*# }"
}
