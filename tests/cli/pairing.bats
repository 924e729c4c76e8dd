#!/usr/bin/env bats
# Which ports a node names for each GPU, on made-up PCI trees under one CPU.
load ../helpers/common

setup() {
    SYS=$BATS_TEST_TMPDIR/sys SLOT=16
    mkdir -p "$SYS/class/infiniband" "$SYS/bus/pci/devices"
}

# add_device SWITCH: sets DEVICE. Every link is wider than any port.
add_device() {
    local top=$SYS/devices/pci000$1:00/000$1:00:01.0/000$1:01:00.0 link
    DEVICE=$top/000$1:02:$SLOT.0/000$1:$SLOT:00.0
    SLOT=$((SLOT + 1))
    mkdir -p "$DEVICE"
    for link in "$top" "$DEVICE"; do echo '64.0 GT/s PCIe' >"$link/max_link_speed"; done
}

# gpu SWITCH
gpu() {
    add_device "$1"
    echo 0x10de >"$DEVICE/vendor"
    echo 0x030200 >"$DEVICE/class"
    ln -s "$DEVICE" "$SYS/bus/pci/devices/"
}

# adapter SWITCH NAME GBPS [LINK_LAYER [STATE]]
adapter() {
    local port=$SYS/class/infiniband/$2/ports/1
    add_device "$1"
    mkdir -p "$port"
    ln -s "$DEVICE" "$SYS/class/infiniband/$2/device"
    echo "$3 Gb/sec" >"$port/rate"
    echo "${4-InfiniBand}" >"$port/link_layer"
    echo "${5-4: ACTIVE}" >"$port/state"
}

# assert_pairs PORTS...: for each GPU, its adapters with + between them.
assert_pairs() {
    # shellcheck disable=SC2016
    unshare --map-root-user --mount sh -c \
        'mount --bind "$0/class" /sys/class && mount --bind "$0/bus" /sys/bus && sharp_slurm facts' "$SYS" >"$SYS/facts"
    assert_equal "$(jq -r '[.gpus[].ports | map(rtrimstr(":1")) | join("+")] | join(" ")' "$SYS/facts")" "$*"
}

@test "a faster adapter under no GPU's switch hides no rail, nor does a rail's unused second port" {
    gpu 0 && adapter 0 rail0 200 && adapter 0 unused 10 InfiniBand '1: DOWN'
    gpu 1 && adapter 1 rail1 200
    adapter 2 storage 400
    assert_pairs rail0+unused rail1
}

@test "Ethernet that is no nearer hides no rail, and does not change the GPUs' turns" {
    gpu 0 && gpu 0 && adapter 0 roce0 200 Ethernet && adapter 0 rail0 200 && adapter 0 rail1 200
    gpu 1 && adapter 1 roce1 400 Ethernet && adapter 1 rail2 200
    assert_pairs rail0+rail1 rail1+rail0 rail2
}

@test "GPUs that have only Ethernet beside them are not sent to a storage adapter" {
    gpu 0 && adapter 0 roce0 400 Ethernet
    adapter 1 storage 200
    assert_pairs roce0
}

@test "a slow adapter beside a GPU yields to a wider rail beside another" {
    gpu 0 && adapter 0 rail0 200
    gpu 1 && adapter 1 storage 100
    assert_pairs rail0 rail0
}

@test "with no adapter under a GPU's switch, the widest InfiniBand port is named" {
    gpu 0 && adapter 1 storage 100 && adapter 2 rail0 200 && adapter 3 roce0 400 Ethernet
    assert_pairs rail0
}
