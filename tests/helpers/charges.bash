# shellcheck shell=bash disable=SC2154,SC2034
# For the tests of the stored charges, and of the reports that sum them.

# use_clock TIME: the daemon's clock stands at that time in UTC, until set_clock moves it.
use_clock() {
    set_clock "$1"
    AM=(env TZ=UTC "LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD)" "FAKETIME_TIMESTAMP_FILE=$PWD/clock"
        FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 "${AM[@]}")
}
set_clock() { echo "$1" >clock.new && mv clock.new clock; }

# add_charges COUNT SINCE_MS TYPE TENANT USER [SWITCH]: stores charges of one second and one tree,
# while the daemon is stopped. The arguments are SQL, in which i counts from 1.
add_charges() {
    sqlite3 state/of/am/state.db "with recursive n(i) as (select 1 union all select i + 1 from n where i < $1)
        insert into charges select (($2) << 20) + i, $3, 0, 0, 5000, $2, ($2) + 1000, $3 = 0, 1, 0, 0,
            'c', $4, $5, iif($3 = 3, 'switch_full', ''), ${6-"''"}, 0, i, '' from n"
}

# report [SINCE UNTIL [MEMBERS]]: the times are in UTC.
report() {
    ask "{\"v\":1,\"op\":\"report\"${1:+,\"since\":$(date -ud "$1" +%s),\"until\":$(date -ud "$2" +%s)}${3:+,$3}}"
}

# totals_are 'TREE_HOURS GRANTS REFUSALS USED UNUSED IS_WHOLE' [SINCE UNTIL [MEMBERS]]
totals_are() {
    assert_equal "$(report "${@:2}" | jq -r '[(.totals | .tree_ms / 3600000, .grants, .refusals, .used, .unused),
        .is_whole] | join(" ")')" "$1"
}

# assert_recording_of_format_2_is_whole FILE: the daemon has all that was recorded in that file.
assert_recording_of_format_2_is_whole() {
    assert_books_have "$(jq .books "$1")"
    assert_equal "$(report | jq -cS '{totals, whole_since, last_trial, refusals: (.refusals | sort)}')" "$(jq -cS .report "$1")"
    assert_equal "$(sharp_cmd history --tree-hours --json | jq -c '[.usage[].tree_ms]')" "$(jq -c .tree_ms "$1")"
    am_is '(.drains | length) == 1'
}
