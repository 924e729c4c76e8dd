#!/usr/bin/env bats
# The scheduler plugin, on Quantum switches: four leaves of four nodes, each of which carries one
# streaming tree, and one spine.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    has_steering || return 0
    cd "$BATS_FILE_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 16 --hosts-per-leaf 4 --spines 1 --switch quantum >fabric
    lab_up --topology fabric --hosts 'n[1-16]' --steer --set driver=advisory --site steer_stale_after=4 \
        --site watch_interval=1
}

setup() { need_steering && cd "$SHARP_LAB_DIR" || return; }
teardown() { ! has_steering || end_all_jobs; }
teardown_file() { lab_down; }

hold() { start_job --exclusive --sharp=required "$@"; }
nodes_of() { job_field "$1" NodeList; }
planned_start_is() { [[ $(job_field "$1" StartTime) == "$2" ]]; }
says_it_waits() { [[ $(job_field "$1" system_comment) == "sharp: waiting: $2"* ]]; }
plugin_is() { in_lab sharp_cmd status --json | json_is ".steering[0].plugin | $1"; }

@test "jobs that ask are steered to leaves with room, and one that does not gets Slurm's choice" {
    hold -w 'n[1-2]'
    assert_equal "$(in_lab srun --exclusive -N2 sh -c 'echo $SLURM_JOB_NODELIST' | sort -u)" 'n[3-4]'
    run -0 in_lab srun --exclusive --sharp=required -N2 sharp_hello
    assert_lacks "$output" ' n3 '
    run -0 in_lab salloc --exclusive --sharp=required -N6 srun sharp_hello
    run -0 in_lab srun --exclusive --sharp=required,groups=3 -N6 sharp_hello
    run -0 in_lab srun --exclusive --sharp=required -n4 true
    assert_equal "$(in_lab sharp_cmd suggest -N 3)" 'n[5-7]'
    assert_contains "$(in_lab sharp_cmd doctor)" 'ok       steering'
}

@test "a waiting job pends for a drain, and starts after resume" {
    in_lab sharp_cmd drain spine1 --reason 'fan} sharp={granted $(id)'
    run -0 in_lab srun --exclusive --sharp -N6 true
    assert_contains "$output" 'switch spine1 is drained (fan} sharp={granted $(id))'
    id=$(submit --exclusive --sharp=wait -N6 --wrap 'echo "is $SHARP_GRANT"; sleep 600')
    wait_for 20 says_it_waits "$id" 'no_aggregation_node: switch spine1 is drained'
    job_is "$id" PENDING
    in_lab sharp_cmd resume spine1
    wait_for 30 job_said "$id" 'is granted'
}

@test "trees are reserved at allocation with no hooks, recorded, and released at the end" {
    id=$(in_lab salloc --no-shell --sharp -N2 2>&1 | sed -n 's/.*Granted job allocation //p')
    wait_for 5 is_granted "$id"
    wait_for 10 comment_has "$id" 'granted type=sat'
    in_lab scancel "$id"
    wait_for 10 events_are "$id" 'granted released'
    assert_contains "$(in_lab sharp_cmd why --job "$id")" 'the job ended'
}

@test "jobs that start in one pass all get what was claimed; the next is refused, and not delayed" {
    local ids=()
    for _ in 1 2 3 4 5; do ids+=("$(submit --hold --exclusive --sharp -N2 --wrap 'echo "is $SHARP_GRANT"; sleep 600')"); done
    in_lab scontrol release "${ids[@]}"
    for id in "${ids[@]:0:4}"; do wait_for 20 job_said "$id" 'is granted'; done
    wait_for 20 job_said "${ids[4]}" 'is denied'
}

@test "a waiting job pends without nodes, with a reason and a start time, and starts when a tree is free" {
    local holders=() first
    for first in 1 5 9 13; do holders+=("$(hold -w "n[$first-$((first + 1))]" -t $((40 - first)))"); done
    id=$(submit --exclusive --sharp=wait -N2 -t 5 --wrap 'echo "is $SHARP_GRANT"; sleep 600')
    wait_for 20 says_it_waits "$id" switch_full
    wait_for 20 planned_start_is "$id" "$(job_field "${holders[3]}" EndTime)"
    job_is "$id" PENDING
    assert_prints_nothing nodes_of "$id"
    wait_for 10 is_waiting "$id"
    assert_contains "$(in_lab sharp_cmd why --job "$id")" 'is waiting'
    LAB_TIMEOUT=20 in_lab srun --exclusive -N2 -t 1 true
    in_lab sharp_cmd release "${holders[1]}"
    wait_for 5 job_is "$id" RUNNING
    wait_for 20 job_said "$id" 'is granted'
    assert_equal "$(nodes_of "$id")" 'n[7-8]'
    ! says_it_waits "$id" '' || fail 'the reason stays'
}

@test "the trees that are planned for a wide job are kept from later, longer jobs" {
    first=$(hold -w 'n[1-2]' -t 10)
    wide=$(submit --sharp=wait -N14 -x 'n[15-16]' -t 10 --wrap 'echo "is $SHARP_GRANT"')
    wait_for 20 planned_start_is "$wide" "$(job_field "$first" EndTime)"
    why_warns() { [[ $(in_lab sharp_cmd why 'n[15-16]') == *'Would be granted'*'has planned trees'* ]]; }
    wait_for 20 why_warns
    long=$(submit --sharp -N2 -t 60 -w 'n[15-16]' --wrap 'echo "is $SHARP_GRANT $SHARP_GRANT_REASON"; sleep 600')
    short=$(submit --sharp -N2 -t 2 -w 'n[5-6]' --wrap 'echo "is $SHARP_GRANT"')
    wait_for 20 job_said "$short" 'is granted'
    wait_for 20 job_said "$long" 'kept for a job that waits ahead' || fail "$(job_output "$long"; in_lab squeue -O jobid,state,starttime,schednodes,reason)"
    in_lab scancel "$first"
    wait_for 20 job_said "$wide" 'is granted'
}

@test "a job waits for its tenant's limit too, and one that no fabric could serve fails at once" {
    in_lab sharp_cmd tenants --max-jobs 1
    first=$(hold -N2)
    id=$(submit --sharp=wait -N2 --wrap 'echo "is $SHARP_GRANT"')
    wait_for 20 says_it_waits "$id" tenant_limit
    in_lab sharp_cmd tenants --max-jobs 0
    wait_for 20 job_said "$id" 'is granted'
    LAB_TIMEOUT=20 run ! in_lab srun --sharp=wait,rails=2 -N2 true
    assert_contains "$output" too_few_hcas
}

@test "in observe, and when it is switched off, every job gets Slurm's choice" {
    stock_choice() { [[ $(in_lab srun --exclusive --sharp -N2 sh -c 'echo $SLURM_JOB_NODELIST' 2>/dev/null | sort -u) == 'n[3-4]' ]]; }
    hold -w 'n[1-2]'
    run ! stock_choice
    in_lab sharp_cmd mode observe
    wait_for 10 stock_choice
    in_lab sharp_cmd mode enforce
    echo 'steer no' >>etc/sharp_slurm.conf
    wait_for 10 plugin_is '.on | not'
    stock_choice
    assert_contains "$(in_lab sharp_cmd doctor)" 'warning  steering'
    sed -i '$d' etc/sharp_slurm.conf
    wait_for 10 plugin_is .on
}

@test "with the daemon hung, Slurm goes on, and a waiting job starts once the snapshot is stale" {
    in_lab sharp_cmd tenants --max-jobs 1
    hold -N2
    id=$(submit --sharp=wait -N2 --wrap true)
    wait_for 20 says_it_waits "$id" tenant_limit
    sharp_lab kill --signal STOP sharp_am
    LAB_TIMEOUT=10 in_lab srun -N2 -t 1 true
    wait_for 60 grep -q "JobId=$id .*n\[" log/slurmctld.log
    sharp_lab kill --signal CONT sharp_am
    in_lab sharp_cmd tenants --max-jobs 0
    wait_for 10 plugin_is .current
}

@test "a plugin that was built for another release is passed over, and Slurm schedules as before" {
    local ours offset
    ours=$(sed -n 's/^PluginDir=\([^:]*\):.*/\1/p' etc/slurm.conf)
    mkdir old && cp "$ours/sharp_steer.so" old && ln -s sharp_steer.so old/select_cons_tres.so
    # Read-only data has its address as its offset in the file. The third byte is the year.
    offset=$(nm -D old/sharp_steer.so | awk '$3 ~ /^plugin_version/ { print $1 }')
    printf '\x14' | dd of=old/sharp_steer.so bs=1 seek=$((16#$offset + 2)) conv=notrunc status=none
    cp etc/slurm.conf slurm.conf.kept
    sed -i "s|^PluginDir=[^:]*|PluginDir=$PWD/old|" etc/slurm.conf
    sharp_lab kill --signal TERM slurmctld
    sharp_lab start slurmctld
    run -0 in_lab srun --sharp=required -N2 sharp_hello
    assert_contains "$(cat log/slurmctld.log)" 'ncompatible Slurm plugin'
    # The last job's epilog may be reading the file, and Slurm drains a node that finds it empty.
    mv slurm.conf.kept etc/slurm.conf
    sharp_lab kill --signal TERM slurmctld
    sharp_lab start slurmctld
    wait_for 20 plugin_is .current
}

@test "it goes on after a reconfigure and after the daemon's restart" {
    hold -w 'n[1-2]'
    in_lab scontrol reconfigure
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    wait_for 20 plugin_is .current
    in_lab srun --exclusive --sharp=required -N2 true
}

@test "on a quiet cluster, backfill looks again at a heterogeneous job that waits at its limit" {
    begin_time_moved() { [[ $(job_field "$1" EligibleTime) > $2 ]]; }
    is_deferred() { [[ $(job_field "$1" Reason) == BeginTime ]]; }
    in_lab sharp_cmd tenants --max-jobs 2
    hold -w 'n[1-2]'
    hold -w 'n[5-6]'
    id=$(submit --sharp=wait -N2 -t 5 --wrap true : --sharp=wait -N2 -t 5)
    second=$((id + 1))
    wait_for 20 is_deferred "$second"
    wait_for 30 begin_time_moved "$second" "$(job_field "$second" EligibleTime)"
    in_lab sharp_cmd tenants --max-jobs 0
    wait_for 30 job_said "$id" 'sharp: granted'
}
