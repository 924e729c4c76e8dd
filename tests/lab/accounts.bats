#!/usr/bin/env bats
# Limits where administrators keep them: in Slurm's account tree, and with sacctmgr.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load ../helpers/accounts

setup_file() {
    need_other_user
    accounts_lab_up --nodes 8
}
teardown_file() { lab_down; }
setup() { cd "$SHARP_LAB_DIR" || return; }
teardown() { end_all_jobs; }

verdict_of() { as_user "$1" srun --sharp -w 'n[7-8]' "${@:2}" true 2>&1; }
verdict_has() { [[ $(verdict_of "${@:2}") == *"$1"* ]]; }
hold_as() {
    local id
    id=$(as_user "$1" sbatch --parsable -o /dev/null --sharp -w 'n[1-2]' "${@:2}" --wrap 'exec sleep 600') &&
        wait_for 20 is_granted "$id"
}

@test "a limit, an entitlement and enforcement that name an account cover those below it" {
    in_lab sharp_cmd tenants science --max-jobs 1
    hold_as user1 -A physics
    assert_contains "$(verdict_of user2 -A chem)" 'tenant_limit: science, with the accounts below it, holds 1 job (limit 1)'
    assert_contains "$(verdict_of user3 -A lab)" granted
    in_lab sharp_cmd tenants --json | json_is '.tenants[] | select(.tenant == "science") | .jobs == 1'
    in_lab sharp_cmd tenants science --max-jobs 0 --entitled no
    in_lab sharp_cmd mode observe --accounts science
    assert_contains "$(verdict_of user2 -A chem)" 'SHARP is switched off for science and the accounts below it'
    assert_prints_nothing verdict_of user3 -A lab

    sharp_lab kill watch
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    assert_contains "$(wire '{"v":1,"op":"reserve","cluster":"lab","job":"9001","stamp":1,"uid":0,"user":"user2","account":"chem","hosts":"n[7-8]"}')" \
        'switched off for science'
    sharp_lab start watch
    in_lab sharp_cmd tenants science --entitled yes
    in_lab sharp_cmd mode enforce --accounts ''
}

@test "sacctmgr's limits bind a job that takes no licence, within 10 s" {
    local target limit whose
    hold_as user1 -A physics --qos normal
    while IFS='|' read -r target limit whose; do
        # shellcheck disable=SC2086
        in_lab sacctmgr --immediate modify $target set "$limit=license/sharp=1" </dev/null
        wait_for 10 verdict_has "$whose holds 1 job (limit 1, set in Slurm" user1 -A physics </dev/null
        # shellcheck disable=SC2086
        in_lab sacctmgr --immediate modify $target set "$limit=license/sharp=-1" </dev/null
    done <<'END'
account science|GrpTRES|account science
user user1 account=physics|GrpTRES|user user1 in account physics
qos normal|MaxTRESPerUser|user user1 in QOS normal
END
    wait_for 10 verdict_has granted user1 -A physics
}

@test "a name that Slurm does not know gets a warning" {
    run -0 in_lab sharp_cmd tenants sceince --max-jobs 0
    assert_contains "$output" 'warning: tenant_max_jobs names the account sceince, which Slurm does not know'
    run -0 in_lab sharp_cmd mode --partitions mian,main
    assert_contains "$output" 'the partition mian,'
    assert_lacks "$output" 'the partition main'
    assert_contains "$(in_lab sharp_cmd doctor)" 'names the account sceince'
    in_lab sharp_cmd mode --partitions ''
}

@test "use shows in sacct, and in the history by period, tenant and user" {
    local id since
    since=$(date +%FT%T)
    id=$(as_user user2 sbatch --parsable -W -o /dev/null -A chem --sharp=wait -N2 --wrap 'sleep 1')
    is_in_sacct() { bash -c "$(recipe accounts.md sacct | sed 's/^/sharp_lab run -- /')" | grep -q "^$id|user2|chem|.*license/sharp=1.*granted type=sat"; }
    wait_for 20 is_in_sacct
    wait_for 20 events_are "$id" 'granted released'
    in_lab sharp_cmd history --json --since "$since" --tenant science --user user2 | json_is "[.events[].job] | unique == [\"$id\"]"
    in_lab sharp_cmd history --json --until 2000-01-01 | json_is '.events == []'
    in_lab sharp_cmd history --json --tree-hours --since "$since" --user user2 |
        json_is '.usage[0] | .tenant == "chem" and .grants == 1 and .tree_seconds >= 2'
}

@test "Slurm, judging a plain licence under the same limits, admits the same jobs" {
    sharp_lab kill watch
    run in_lab "$BATS_TEST_DIRNAME/../helpers/limits_vs_slurm" <<'END'
MaxTRESPerJob=0|||none|MaxTRESPerJob=1|
GrpTRES=1|||none|GrpTRES=3 MaxTRESPerUser=1|MaxTRESPerUser=2
|||none|GrpTRES=2 Flags=OverPartQOS|GrpTRES=1 MaxTRESPerAccount=3
|GrpTRES=2|GrpTRES=1||LimitFactor=2|
END
    sharp_lab start watch
    assert_lacks "$output" DIFFERENT
    ((status == 0))
}

@test "more users than one request holds reach the daemon, and outlast its restart" {
    in_lab mariadb --no-defaults --socket=/run/sharp-lab/spool/mariadb.sock slurm_acct_db -e \
        "insert into user_table (creation_time, name) select 1, concat(seq, repeat('x', 190)) from seq_1_to_6000"
    sharp_lab kill slurmctld
    sharp_lab start slurmctld
    in_lab sacctmgr --immediate add account late1,late2,late3,late4 GrpTRES=license/sharp=0
    is_late_known() { in_lab sharp_slurm watch --once && in_lab sharp_cmd tenants | grep -qw late4; }
    wait_for 20 is_late_known

    sharp_lab kill watch
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    in_lab sharp_cmd tenants --json | json_is '[.tenants[].tenant | select(startswith("late"))] | length == 4'
    assert_contains "$(wire '{"v":1,"op":"set_accounts","cluster":"lab","accounts":{},"report":1,"part":1,"parts":2}')" \
        'send them again from part 0'
    sharp_lab start watch
}

@test "a daemon with no state enforces a running job that only its account's parent is named for" {
    local id
    sharp_lab kill sharp_am
    cp etc/sharp_am.cfg sharp_am.cfg.before
    printf 'mode observe\nenforce_accounts science\n' >>etc/sharp_am.cfg
    rm -r state/sharp_am
    sharp_lab start sharp_am
    id=$(as_user user1 sbatch --parsable -o /dev/null --sharp -w 'n[1-2]' -A physics --wrap 'exec sleep 600')
    wait_for 20 comment_has "$id" 'sharp={granted'
    sharp_lab kill sharp_am
    rm -r state/sharp_am
    sharp_lab start sharp_am
    wait_for 10 holders_are "$id"
    job_json "$id" | json_is '.observed | not'
    sharp_lab kill sharp_am
    cp sharp_am.cfg.before etc/sharp_am.cfg
    sharp_lab start sharp_am
}

@test "a job whose groups have become unequal is relearned" {
    local id
    id=$(as_user user1 sbatch --parsable -o /dev/null --sharp=groups=2 -w 'n[1-6]' -A physics --wrap 'exec sleep 600')
    wait_for 20 comment_has "$id" 'groups=2'
    sharp_lab kill sharp_am
    wait_for 20 in_lab scontrol update jobid="$id" nodelist='n[1-5]'
    rm -r state/sharp_am
    sharp_lab start sharp_am
    wait_for 10 is_granted "$id"
    job_json "$id" | json_is '.hosts == "n[1-5]"'
}
