#!/usr/bin/env bats
# The real daemon, with its Nth allocation or write failing through a reserve and a release. After each
# answer a copy of the state file is restored, as if the daemon had been killed; see tests/unit/core.
load ../helpers/common

setup() {
    FUSE=${BUILD_DIR-}/bin/.libs/fuse.so
    [[ -e $FUSE ]] || skip "fuse.so is not built: it needs cmocka, and make check"
    ! ldd "$(command -v sharp_am)" | grep -q libasan || skip "ASan and fuse.so both replace malloc"
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 8 --rails 2 --hosts-per-leaf 2 >fabric
    printf '%s\n' 'topology_file fabric' 'persistent_dir state' 'unix_socket ./am.sock' \
        'smx_sock_port 0' 'history_size 2' >am.cfg
    ulimit -c 0
}

# sweep FAULT STRIDE CONDITION: the condition is on the tally of each of the two ways to fail.
sweep() {
    local how tally
    for how in once persistently; do
        rm -rf state copy
        tally=$("$BUILD_DIR/bin/faults" "$FUSE" "$1" "$how" "$2" 2>log 3>&-) || { tail -n 8 log && false; }
        echo "# $1, $how: $tally" >&3
        json_is ".rounds > .granted and $3" <<<"$tally"
    done
}

@test "whichever allocation fails, outside json-c, the daemon lives, and nothing is lost or leaked" {
    sweep memory 1 '.rounds > 100 and .deaths == 0 and .leaked_blocks == 0'
}

@test "whichever write or sync fails, the daemon lives, and nothing is lost or leaked" {
    sweep write 1 '.rounds > 10 and .deaths == 0 and .leaked_blocks == 0'
}

# json-c itself may crash or leak. JSON_FAULT_STRIDE=1 tries every allocation.
@test "when an allocation of json-c's fails, nothing is lost, even if the daemon has to be restarted" {
    sweep json "${JSON_FAULT_STRIDE:-13}" '.rounds > 20'
}
