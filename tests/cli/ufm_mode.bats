#!/usr/bin/env bats
# Under driver ufm, a job that is only observed would have no SHARP and be told nothing.
# sanitizers: yes
load ../helpers/ufm

setup() {
    ufm_setup
    ufm_start
}
teardown() { ufm_teardown; }

REFUSAL='driver ufm needs mode enforce'

@test "observe and off fail the check and the start" {
    local mode ufm=(--driver ufm --ufm_url "$UFM_URL" --ufm_token_file token)
    for mode in observe off; do
        run -2 "${AM[@]}" "${ufm[@]}" --mode $mode --check
        assert_contains "$output" "$REFUSAL"
        run -2 timeout 20 "${AM[@]}" "${ufm[@]}" --mode $mode
        assert_contains "$output" 'set driver advisory'
    done
}

@test "sharp_cmd cannot set them, and what it advises instead tells the jobs" {
    am_start
    for mode in observe OFF; do
        run -2 sharp_cmd mode $mode
        assert_contains "$output" "$REFUSAL"
    done
    assert_equal "$(sharp_cmd mode enforce)" enforce
    assert_granted 1 'n[1-2]'
    sharp_cmd tenants --entitled no
    assert_contains "$(reserve 2 'n[3-4]')" not_entitled
}

@test "a reload cannot set them, even with a change of driver that waits for a restart" {
    echo 'driver ufm' >am.cfg
    daemon_start -O am.cfg --ufm_url "$UFM_URL" --ufm_token_file token
    printf '%s\n' 'driver advisory' 'mode observe' >am.cfg
    kill -HUP "$DAEMON"
    wait_for 10 am_said "the old settings stay in force: $REFUSAL"
    assert_equal "$(sharp_cmd mode)" enforce
}

@test "a mode that was stored under another driver is dropped, and the daemon starts" {
    daemon_start
    sharp_cmd mode observe
    daemon_stop
    am_start
    am_said 'dropping mode observe, which sharp_cmd set'
    assert_granted 1 'n[1-2]'
    release 1
    wait_for 10 all_is_returned
    daemon_stop
    daemon_start
    assert_equal "$(sharp_cmd mode)" enforce
}
