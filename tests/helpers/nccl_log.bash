# shellcheck shell=bash
# Writes logs as NCCL and its SHARP plugin would. No log here is from a real run: the lines follow
# the format strings of the release in $MINOR, as in NCCL 2.$MINOR.
MINOR=27

# A rank is $HOST and $PID.
info() { echo "$HOST:$PID:$((PID + 50)) [0] NCCL INFO $*"; }

warn() {
    local time='' function=''
    ((MINOR < 26)) || time='[2026-03-01 10:00:00] '
    ((MINOR < 30)) || function='(ncclSharpConnect) '
    printf '\n%s\n' "$time$HOST:$PID:$((PID + 50)) [0] transport.cc:327 ${function}NCCL WARN $*"
}

# What every rank prints if the plugin is installed, whether or not SHARP is used.
start_with_plugin() {
    echo "NCCL version 2.$MINOR.3+cuda12.2"
    if ((MINOR >= 24)); then
        info 'NET/Plugin: Failed to find ncclCollNetPlugin_v9 symbol.'
        info 'NET/Plugin: Loaded collnet plugin SHARP (v8)'
    elif ((MINOR < 22)); then
        info 'NET/Plugin: Failed to find ncclCollNetPlugin_v6 symbol.'
        info 'NET/Plugin: Loaded coll plugin SHARP (v5)'
    fi
    info 'NET/IB : Using [0]mlx5_0:1/IB/SHARP [1]mlx5_1:1/IB/SHARP [RO]; OOB eth0:10.0.0.1<0>'
    info 'Using network IBext'
}

# begin ADDRESS RANK NODES
begin() { ((MINOR < 20)) || info "comm $1 rank $2 nRanks 16 nNodes $3 localRanks 8 localRank 0 MNNVL 0"; }

finish() {
    local call=''
    ((MINOR < 20)) || info '16 coll channels, 16 collnet channels, 16 nvls channels, 16 p2p channels, 2 p2p channels per peer'
    ((MINOR < 21)) || call='ncclCommInitRank '
    info "${call}comm 0x5500 rank 0 nranks 16 cudaDev 0 busId 1b000 - Init COMPLETE"
}

first_channel() {
    info 'CollNet 00/0 : 0 [receive] via COLLNET/SHARP/0/GDRDMA'
    info 'CollNet 00/0 : 0 [send] via COLLNET/SHARP/0/GDRDMA'
}

open_adapter() { info "SHARP rank 0/2 initialized on $1:1"; }

connect() {
    first_channel
    open_adapter "$1"
    info 'CollNet 01/0 : 0 [receive] via COLLNET/SHARP/0/GDRDMA'
    ((MINOR >= 22)) || info 'rank 0 Connected CollNet'
}

give_up() { warn 'Cannot initialize CollNet, using point-to-point network instead'; }

# call ADDRESS
call() {
    info "AllReduce: opCount 1f sendbuff 0x7f10 recvbuff 0x7f10 count 1048576 datatype 7 op 0 root 0 comm $1 [nranks=16] stream 0x55"
}

# choose ALGORITHM
choose() {
    local -A number=([TREE]=0 [RING]=1 [COLLNET_DIRECT]=2 [COLLNET_CHAIN]=3 [NVLS]=4 [NVLS_TREE]=5)
    if ((MINOR >= 24)); then
        info "AllReduce: 4194304 Bytes -> Algo $1 proto SIMPLE channel{Lo..Hi}={0..15}"
    elif ((MINOR == 23)); then
        info "AllReduce: 4194304 Bytes -> Algo ${number[$1]} proto 2 time 61.5"
    elif ((MINOR >= 20)); then
        info "4194304 Bytes -> Algo ${number[$1]} proto 2 time 61.5"
    fi
}

# each_rank COMMAND...: on two processes of each of gpu01 and gpu02, with $RANK and $ADAPTER set.
each_rank() {
    local HOST PID RANK=0 ADAPTER
    for HOST in gpu01 gpu02; do
        for PID in 4100 4101; do
            ADAPTER=mlx5_$((PID - 4100))
            "$@"
            RANK=$((RANK + 1))
        done
    done
}

rank_with_sharp() {
    start_with_plugin
    begin 0x5500 "$RANK" 2
    connect "$ADAPTER"
    finish
}

rank_without_sharp() {
    start_with_plugin
    begin 0x5500 "$RANK" 2
    finish
}

# Only the second adapter is refused, and NCCL gives up the first with it.
rank_refused() {
    start_with_plugin
    begin 0x5500 "$RANK" 2
    first_channel
    if [[ $ADAPTER == mlx5_0 ]]; then
        open_adapter mlx5_0
        give_up
    else
        warn 'NET/IB : SHARP coll init error: Cannot create SHARP job(-11)'
    fi
    finish
}

rank_locked_out() {
    begin 0x6600 "$RANK" 2
    first_channel
    open_adapter "$ADAPTER"
    warn 'SHARP group create: Streaming Tree lock failed (-18)'
    [[ $ADAPTER != mlx5_0 ]] || give_up
    finish
}

as_rank_0() { HOST=gpu01 PID=4100 "$@"; }

job_that_used_sharp() {
    each_rank rank_with_sharp
    as_rank_0 choose COLLNET_DIRECT
    as_rank_0 choose RING
    as_rank_0 choose COLLNET_CHAIN
}
