#!/usr/bin/env bats
# The service record, with real OpenSMs on ibsim, and how libsharp finds the daemon.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load live

teardown() { lab_down; }

record_is_there() { [[ $(in_lab saquery -S 2>/dev/null) == *slurm-sharp.am* ]]; }
record_is_gone() { assert_never_prints ServiceName in_lab saquery -S 2>/dev/null; }

take_grant() {
    assert_equal "$(reserve 1 'n[1-2]')" granted
    read -r SHARP_GRANT_ID SHARP_GRANT_KEY < <(request verdict 1 '"with_key":true' | jq -r '"\(.grant) \(.key)"')
    export SHARP_GRANT_ID SHARP_GRANT_KEY SLURMD_NODENAME=n1
}

# hello SOURCE ADDRESS [COMMAND...]
hello() {
    in_lab env SHARP_SR_QUERY_SOURCE="$1" SHARP_AM_ADDRESS="$2" SHARP_TIMEOUT_MS="${PATIENCE:-5000}" \
        "${@:3}" sharp_hello
}

@test "the record outlives its lease, follows a failover, and is withdrawn on exit" {
    sim_up --set service_lease=3
    wait_for 10 record_is_there
    sharp_lab start opensm2
    wait_for 20 status_is '.fabric_source.looks >= 5' # a second each
    wait_for 10 record_is_there
    assert_no_match -h ERR log/opensm*.log
    sharp_lab kill opensm
    wait_for 30 grep -q 'the subnet manager is now at LID' log/sharp_am.out
    wait_for 10 record_is_there
    take_grant
    hello 0 ''
    sharp_lab kill --signal TERM sharp_am
    record_is_gone
    sharp_lab start sharp_am
    wait_for 10 record_is_there
    sharp_lab kill sharp_am
    wait_for 15 record_is_gone
}

@test "each source of the record works where it must, and says what it tried where it must not" {
    sim_up
    wait_for 10 record_is_there
    take_grant
    hello 0 127.0.0.1:9
    hello 2 127.0.0.1:9
    hello 1 127.0.0.1:6136
    PATIENCE=300 run -1 hello 1 127.0.0.1:9
    assert_contains "$output" 'sharp_hello: sharp_am at 127.0.0.1:9: '
    run -1 hello 3 127.0.0.1:6136
    assert_contains "$output" 'SHARP_SR_QUERY_SOURCE must be 0'
    run -1 hello 0 127.0.0.1:6136 env -u LD_PRELOAD SHARP_RDMA_LIBDIR=/nowhere
    assert_contains "$output" 'the SA alone (SHARP_SR_QUERY_SOURCE=0): '
    hello 2 127.0.0.1:6136 env SHARP_RDMA_LIBDIR=/nowhere
    run -0 in_lab env -u SHARP_GRANT_ID -u SHARP_GRANT_KEY SHARP_SR_QUERY_SOURCE=0 SHARP_AM_ADDRESS=127.0.0.1:9 \
        srun --sharp=required -w 'n[3-4]' sharp_hello

    sharp_lab kill --signal TERM sharp_am
    echo 'sa_sr_enable FALSE' >>etc/sharp_am.cfg
    sharp_lab start sharp_am
    hello 2 127.0.0.1:6136
    PATIENCE=300 run -1 hello 0 127.0.0.1:6136
    assert_contains "$output" 'the SA alone (SHARP_SR_QUERY_SOURCE=0): no record of slurm-sharp.am'
    PATIENCE=300 run -1 hello 2 127.0.0.1:9
    assert_contains "$output" 'the SA: no '
    assert_contains "$output" '; then sharp_am at 127.0.0.1:9: '
}

@test "libsharp reaches an IPv6-only daemon, and works with 5,000 descriptors open" {
    (ulimit -n 6000) 2>/dev/null || skip "the limit on open files is below 6,000"
    [[ -e /proc/net/if_inet6 ]] || skip "this kernel has no IPv6"
    sim_up --set smx_sock_addr_family=ipv6 --set 'smx_sock_address=::1'
    wait_for 10 record_is_there
    take_grant
    status_is '.service_record.address == "[::1]:6136"'
    hello 0 ''
    # ibsim's own library cannot bear so many.
    hello 1 '[::1]:6136' env -u LD_PRELOAD bash -c \
        'ulimit -n 6000; for ((i = 3; i < 5003; i++)); do eval "exec $i</dev/null"; done; exec "$0"'
}

@test "all that is sent is Gets, and a service record of our own name" {
    local spy=$BUILD_DIR/bin/.libs/mad_spy.so
    export MAD_SPY_FILE=$BATS_TEST_TMPDIR/sent
    sim_up --set tenant_source=pkey --set service_lease=3
    sharp_lab kill --signal TERM sharp_am
    sed -i "s|LD_PRELOAD=|&$spy:|" etc/sharp_discover
    echo 'Default=0x7fff: ALL=full; a=0x5a: ALL=full;' >etc/partitions.conf
    sharp_lab kill --signal HUP opensm
    sharp_lab start sharp_am
    wait_for 15 is_granted_anew 'n[3-4]'
    take_grant
    LD_PRELOAD=$spy hello 0 ''
    sharp_lab pull spine1
    await_fabric '.switches == 5'
    # The daemon has no other way to the fabric than its helper.
    run -0 in_lab sh -c 'read -r pid _ <spool/sharp_am.running && cat "/proc/$pid/maps"'
    assert_lacks "$output" libibumad
    sharp_lab kill --signal TERM sharp_am
    assert_equal "$(sed -E 's/^(class=81 method=01) .*/\1/' "$MAD_SPY_FILE" | sort -u)" \
        "class=03 method=01 attribute=0031 name=slurm-sharp.am
class=03 method=02 attribute=0031 name=slurm-sharp.am
class=03 method=15 attribute=0031 name=slurm-sharp.am
class=81 method=01"
}
