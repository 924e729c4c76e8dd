# shellcheck shell=bash
# What each node has: a made-up sysfs, which only its slurmd and its jobs see.
# state/hardware/NODE.ports has a line for each port: adapter, port, GUID, Gb/s, role, and the far
# end's GUID, port and name. The node makes its sysfs from that when it first starts.

GPU_COUNT=0 NVLINK_SIZE=0 OTHER_ADAPTERS=() WITHOUT_PLUGIN=()

hardware_usage() {
    cat <<'END'
  --gpus N           N GPUs on each node, as GRES and in its PCI tree, spread evenly over its rails
  --nvlink N         each N consecutive nodes are one NVLink domain
  --storage NODES/ADAPTER   that InfiniBand adapter is beside no GPU; added if the fabric lacks it
  --ethernet NODES/ADAPTER  add a RoCE adapter beside the first GPU
  --no-plugin NODES  their slurmd does not load the plugin

Without ibsim, pull and restore take HOST/ADAPTER. Only that node sees it: the file stays as it is.
END
}

hardware_option() {
    case $VERB:$1 in
    up:--gpus)
        [[ $2 =~ ^([1-9]|[12][0-9]|3[0-2])$ ]] || usage_error "--gpus must be a number from 1 to 32, not \"$2\""
        GPU_COUNT=$2
        ;;
    up:--nvlink)
        [[ $2 =~ ^[1-9][0-9]{0,2}$ ]] || usage_error "--nvlink must be a number of nodes, not \"$2\""
        NVLINK_SIZE=$2
        ;;
    up:--storage | up:--ethernet)
        [[ $2 =~ ^[^/\ ]+/[[:alnum:]_-]+$ ]] || usage_error "$1 needs NODES/ADAPTER, not \"$2\""
        OTHER_ADAPTERS+=("${1#--} ${2/\// }")
        ;;
    up:--no-plugin) WITHOUT_PLUGIN+=("$2") ;;
    *) return 1 ;;
    esac
}

hardware_check() {
    [[ -z $CONFIGLESS || ${#WITHOUT_PLUGIN[@]} -eq 0 ]] || usage_error "--no-plugin does not go with --configless"
}

hardware_has_daemon() {
    false
}

# Sets NAMED to the nodes of a host list.
name_nodes() {
    local node
    mapfile -t NAMED < <(SLURM_CONF=$LAB/etc/slurm.conf scontrol show hostnames "$1" 2>/dev/null)
    for node in "${NAMED[@]:-$1}"; do
        grep -qxF -- "$node" "$LAB/etc/nodes" || usage_error "this lab has no node \"$node\""
    done
}

# Prints the lines of all nodes, each after its node's name. sharp_am tells of a bad fabric file.
list_fabric_ports() {
    { "${PROGRAM_PREFIX}sharp_cmd" fabric --topology "$TOPOLOGY" --ibsim 2>/dev/null || true; } |
        awk -F '"' -v host="$DYNAMIC_HOST" -v alias="$DYNAMIC_NODE" '
        BEGIN { n = split("SDR 2.5 DDR 5 QDR 10 FDR 14 EDR 25 HDR 50 NDR 100 XDR 200", s, " ")
                for (i = 1; i < n; i += 2) lane[s[i]] = s[i + 1] }
        NR == FNR { nodes[tolower($0 == alias ? host : $0)] = $0; next }
        /^(Switch|Rt)/ { node = "" }
        /^Ca/ { split($4, words, " "); name = tolower(words[1]); adapter = words[2]
                if (!(name in nodes)) sub(/\..*/, "", name)
                node = name in nodes && adapter ~ /^[A-Za-z0-9_-]+$/ ? nodes[name] : "" }
        node != "" && /^\[/ {
            split($1, own, /[][()]+/); split($3, far, /[][]/); rate = 400
            if (match($NF, /[0-9]+x[A-Z]DR/)) {
                split(substr($NF, RSTART, RLENGTH), link, "x"); rate = int(link[1] * lane[link[2]]) }
            peer = $2; sub(/^.-0*/, "", peer)
            print node, adapter, own[2], own[3], rate, "rail", peer, far[2], tolower($4) }' "$LAB/etc/nodes" - |
        sort -V
}

hardware_configure() {
    local home=$LAB/state/hardware item node line role list adapter serial=0
    local -a NAMED
    mkdir -p "$home"
    while read -r node line; do
        echo "$line" >>"$home/$node.ports"
    done < <(list_fabric_ports)
    for item in "${OTHER_ADAPTERS[@]}"; do
        read -r role list adapter <<<"$item"
        name_nodes "$list"
        for node in "${NAMED[@]}"; do
            if grep -qs "^$adapter " "$home/$node.ports"; then
                sed -i "/^$adapter /s/ rail / $role /" "$home/$node.ports"
            else
                printf '%s 1 2ff0000%08x 400 %s\n' "$adapter" $((++serial)) "$role" >>"$home/$node.ports"
            fi
        done
    done
    for list in "${WITHOUT_PLUGIN[@]}"; do
        name_nodes "$list"
        for node in "${NAMED[@]}"; do : >"$home/$node.plugstack"; done
    done
    printf 'GPU_COUNT=%s NVLINK_SIZE=%s\n' "$GPU_COUNT" "$NVLINK_SIZE" >>"$LAB/etc/shape.env"
    if ((NVLINK_SIZE)); then
        mkdir "$LAB/state/nvml"
        ln -s "$SLURM_EXEC_DIR/sharp_lab_nvml.so" "$LAB/state/nvml/libnvidia-ml.so.1"
    fi
    ((GPU_COUNT)) || return 0
    for ((item = 0; item < GPU_COUNT; item++)); do : >"$LAB/state/gpu$item"; done
    echo "Name=gpu File=$INSIDE/state/gpu[0-$((GPU_COUNT - 1))]" >"$LAB/etc/gres.conf"
    NODE_EXTRA+=" Gres=gpu:$GPU_COUNT"
    PART_SLURM_LINES+=(GresTypes=gpu)
}

# pci_device SWITCH SLOT: sets DEVICE to the directory of a device under that PCI switch.
pci_device() {
    printf -v DEVICE '%s/devices/pci%04x:00/%04x:00:01.0/%04x:01:00.0/%04x:02:%02x.0/%04x:%02x:00.0' \
        "$SYS" "$1" "$1" "$1" "$1" $(($2 % 32)) "$1" $(($2 + 3))
}

make_gpus() {
    local gpu
    for ((gpu = 0; gpu < GPU_COUNT; gpu++)); do
        pci_device $((gpu * SWITCH_COUNT / GPU_COUNT)) $gpu
        mkdir -p "$DEVICE"
        echo 0x10de >"$DEVICE/vendor"
        echo 0x030200 >"$DEVICE/class"
        ln -s "$DEVICE" "$SYS/pci/devices/"
    done
}

# make_port ADAPTER PORT GUID RATE ROLE, for the adapter at DEVICE.
make_port() {
    local adapter=$SYS/class/infiniband/$1 guid=0000000000000000$3 layer=InfiniBand
    local port=$adapter/ports/$2
    [[ $5 != ethernet ]] || layer=Ethernet
    guid=${guid: -16}
    mkdir -p "$DEVICE" "$port/gids"
    ln -sfn "$DEVICE" "$adapter/device"
    echo '4: ACTIVE' >"$port/state"
    echo "$4 Gb/sec" >"$port/rate"
    echo $layer >"$port/link_layer"
    echo "fe80:0000:0000:0000:${guid:0:4}:${guid:4:4}:${guid:8:4}:${guid:12}" >"$port/gids/0"
}

make_sysfs() {
    local line adapter port guid rate role rail=0 slot=32 rail_count=0 DEVICE SWITCH_COUNT
    local -a lines=()
    [[ ! -e $SYS.ports ]] || mapfile -t lines <"$SYS.ports"
    for line in "${lines[@]}"; do
        [[ $line != *' rail '* ]] || rail_count=$((rail_count + 1))
    done
    SWITCH_COUNT=$((rail_count < GPU_COUNT ? rail_count : GPU_COUNT))
    mkdir -p "$SYS"/{class/infiniband,pci/devices,pci/drivers,machine}
    make_gpus
    for line in "${lines[@]}"; do
        read -r adapter port guid rate role _ <<<"$line"
        case $role in
        rail) pci_device $((rail++ * SWITCH_COUNT / rail_count)) $((slot++)) ;;
        ethernet) pci_device 0 $((slot++)) ;;
        storage) pci_device 255 $((slot++)) ;;
        esac
        make_port "$adapter" "$port" "$guid" "$rate" "$role"
    done
    # Jobs can still use this machine's network, and its own adapters that have other names.
    ln -s "$SYS"/machine/class/{net,misc,infiniband_verbs,infiniband_mad} "$SYS/class/"
    for adapter in /sys/class/infiniband/*; do
        [[ ! -e $adapter || -e $SYS/class/infiniband/${adapter##*/} ]] ||
            ln -s "$SYS/machine/${adapter#/sys/}" "$SYS/class/infiniband/"
    done
    ((NVLINK_SIZE)) || return 0
    mkdir "$SYS/pci/drivers/nvidia"
    echo $((($(port_of_node "${SYS##*/}") - FIRST_NODE_PORT) / NVLINK_SIZE + 1)) >"$SYS/pci/drivers/nvidia/lab_clique"
}

# offer_nvml LAB_DIRECTORY: has programs find the stand-in, if this lab has it.
offer_nvml() {
    [[ ! -d $1/state/nvml ]] || export LD_LIBRARY_PATH=$INSIDE/state/nvml${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

hardware_prepare_run() {
    offer_nvml "$LAB"
}

# become_node NODE COMMAND...: replaces this process, which has a mount namespace of its own.
become_node() {
    local SYS=$INSIDE/state/hardware/$1
    [[ -d $SYS ]] || make_sysfs
    mount --rbind /sys "$SYS/machine"
    mount --bind "$SYS/class" /sys/class
    [[ ! -d /sys/bus/pci ]] || mount --bind "$SYS/pci" /sys/bus/pci
    [[ ! -e $SYS.plugstack ]] || mount --bind "$SYS.plugstack" "$INSIDE/etc/plugstack.conf"
    offer_nvml "$INSIDE"
    exec "${@:2}"
}

# spawn_node NODE COMMAND...
spawn_node() {
    local -a as_user=()
    ((EUID == 0)) || as_user=(--map-current-user --keep-caps)
    spawn "$1" unshare "${as_user[@]}" --mount "$SELF" inside become_node "$@"
}

# set_ports pull|restore PLACE[:PORT]: fails if no node has a port there, at either end of its cable.
set_ports() {
    local state='4: ACTIVE' place=${2,,} number='' status=1 file node adapter port peer peer_port peer_name
    [[ $1 == restore ]] || state='1: DOWN  '
    [[ ! $place =~ ^(.*):([0-9]+)$ ]] || place=${BASH_REMATCH[1]} number=${BASH_REMATCH[2]}
    [[ ! $place =~ ^0x0*(.*) ]] || place=0x${BASH_REMATCH[1]}
    for file in "$LAB"/state/hardware/*.ports; do
        [[ -e $file ]] || continue
        node=${file##*/} node=${node%.ports}
        while read -r adapter port _ _ _ peer peer_port peer_name; do
            case $place in
            "${node,,}" | "${node,,}/${adapter,,}") [[ ${number:-$port} == "$port" ]] || continue ;;
            "0x$peer" | "$peer_name") [[ ${number:-$peer_port} == "$peer_port" ]] || continue ;;
            *) continue ;;
            esac
            # The file is never empty, as it would be for a moment after >.
            echo "$state" 1<>"${file%.ports}/class/infiniband/$adapter/ports/$port/state"
            status=0
        done <"$file"
    done
    return $status
}

# With ibsim, that part has checked the places and changed the fabric by now.
hardware_verb() {
    local place
    [[ $1 =~ ^(pull|restore)$ ]] || return 0
    namespace_find || die "no lab of yours is up in $LAB; start one with sharp_lab up"
    (($# > 1)) || usage_error "$1 needs an operand"
    for place in "${@:2}"; do
        if ibsim_is_in_use "$LAB"; then
            set_ports "$1" "$place" || true
        elif [[ $place != */* ]] || ! set_ports "$1" "$place"; then
            usage_error "without --fabric ibsim, $1 takes a node's HOST/ADAPTER, and \"$place\" is none"
        fi
    done
}
