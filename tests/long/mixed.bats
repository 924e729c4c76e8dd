#!/usr/bin/env bats
# Three users' jobs of every kind, under limits that are set with sacctmgr alone. To run it:
#   tests/long/slurm forky tests/long/mixed.bats
# shellcheck disable=SC2016
load ../helpers/lab
load ../helpers/accounts

teardown() { lab_down; }

# Each job prints when it ran, which lies within the time that it held its grant.
SCRIPT='began=$(date +%s%N); sleep 0.7; echo "ran $USER $began $(date +%s%N) ${SHARP_GRANT:-none} $0"'

submit_mixed() {
    local accounts=('' physics chem lab) words=(required wait preferred llt 'required,rails=1' off preferred)
    local number user word
    for ((number = 0; number < 200; number++)); do
        user=$((number % 3 + 1)) word=${words[number % ${#words[@]}]}
        as_user "user$user" sbatch --quiet -A "${accounts[user]}" -N2 -t 2 --sharp="$word" \
            --output="$BATS_TEST_TMPDIR/out/%j" --wrap "sh -c '$SCRIPT' $word"
    done
}

# most_at_once USER_PATTERN: of the granted jobs, by their own record.
most_at_once() {
    awk -v user="$1" '$2 ~ user && $5 == "granted" { print $3, 1; print $4, -1 }' "$BATS_TEST_TMPDIR/ran" |
        sort -n | awk '{ now += $2; if (now > most) most = now } END { print most + 0 }'
}

@test "200 mixed jobs pass no limit, none that insists fails, and no tree is left" {
    need_other_user
    accounts_lab_up --nodes 12 --set driver=advisory --site required_waits=yes
    in_lab sacctmgr --immediate modify account science set GrpTRES=license/sharp=2
    in_lab sacctmgr --immediate modify user user3 set GrpTRES=license/sharp=1
    holder=$(as_user user3 sbatch --parsable -o /dev/null -A lab --sharp -N2 --wrap 'exec sleep 600')
    wait_for 20 is_granted "$holder"
    is_limited() { as_user user3 srun -A lab --sharp -N2 true 2>&1 | grep -q 'set in Slurm'; }
    wait_for 10 is_limited
    end_all_jobs

    chmod a+x "$BATS_RUN_TMPDIR" "$BATS_RUN_TMPDIR/test" "$BATS_TEST_TMPDIR"
    mkdir -m 777 "$BATS_TEST_TMPDIR/out"
    submit_mixed
    wait_for 900 queue_is_empty
    wait_for 15 pool_is_full
    cd "$BATS_TEST_TMPDIR"
    cat out/* | grep '^ran ' >ran
    awk '{ count[$6 " " $5]++ } END { for (kind in count) print "# " kind ": " count[kind] }' ran | sort >&3
    assert_equal "$(wc -l <ran)" 200
    assert_prints_nothing awk '$6 ~ /required|wait/ && $5 != "granted"' ran
    assert_equal "$(most_at_once 'user[12]')" 2
    assert_equal "$(most_at_once user3)" 1
    assert_contains "$(cat ran)" 'denied preferred'
}
