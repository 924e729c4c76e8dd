#!/usr/bin/env bats
# --sharp=wait: pending on licences for job limits, and at the daemon for the rest.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

pends_on_licences() { [[ $(job_field "$1" State) == PENDING && $(job_field "$1" Reason) == Licenses ]]; }
has_waited() { (($(date +%s) - $(date -d "$(job_field "$1" StartTime)" +%s) >= $2)); }
daemon_knows() { wire '{"v":1,"op":"held"}' | json_is 'any(.jobs[]; .job == $id)' --arg id "$1"; }

@test "a job over its tenant's or the cluster's limit stays pending, with no nodes" {
    local first second third
    lab_up --nodes 8 --slurm Licenses=sharp:2,sharp_a:1,matlab:5 --set tenant_max_jobs.a=1
    first=$(start_job -A a --sharp=wait --exclusive -N2)
    second=$(submit -A a --sharp=wait --exclusive -N2 -L matlab --wrap 'echo ran $SHARP_GRANT')
    wait_for 20 pends_on_licences "$second"
    assert_prints_nothing job_field "$second" NodeList
    assert_equal "$(job_field "$second" Licenses | sed 's/:1//g')" matlab,sharp,sharp_a
    start_job -A b --sharp=wait --exclusive -N2
    third=$(submit -A c --sharp=wait --exclusive -N2 --wrap 'echo ran $SHARP_GRANT')
    wait_for 20 pends_on_licences "$third"
    in_lab srun -A c --sharp --exclusive -N2 true
    in_lab scancel "$first"
    wait_for 30 job_said "$second" 'ran granted'
    wait_for 30 job_said "$third" 'ran granted'
}

@test "the licences cannot be dropped, dodged or hoarded" {
    local id
    lab_up --slurm Licenses=sharp:2,sharp_a:1,matlab:5
    id=$(submit -A a --sharp=wait --hold -N2 --wrap true)
    run ! in_lab scontrol update jobid="$id" licenses=
    run ! in_lab scontrol update jobid="$id" licenses=sharp:1
    run ! in_lab scontrol update jobid="$id" account=b
    assert_equal "$(job_field "$id" Licenses) $(job_field "$id" Account)" 'sharp:1,sharp_a:1 a'
    in_lab scontrol update jobid="$id" licenses=matlab,sharp_a,sharp
    in_lab scontrol update jobid="$id" name=renamed
    run ! in_lab sbatch -L sharp:2 --wrap true
    assert_contains "$output" 'use --sharp=wait'
}

@test "contention that shows once nodes are chosen waits at the daemon, first come first served" {
    local holder first second
    lab_up --nodes 6 --set tenant_max_jobs=1
    holder=$(start_job --sharp -w 'n[1-2]')
    first=$(submit --sharp=wait -w 'n[3-4]' --wrap 'echo started $SHARP_GRANT; exec sleep 600')
    wait_for 20 daemon_knows "$first"
    second=$(submit --sharp=wait -w 'n[5-6]' --wrap 'echo started $SHARP_GRANT; exec sleep 600')
    wait_for 20 daemon_knows "$second"
    in_lab scancel "$holder"
    wait_for 20 job_said "$first" 'started granted'
    holders_are "$first"
    in_lab scancel "$first"
    wait_for 20 job_said "$second" 'started granted'
}

@test "a job that is cancelled while it waits ends, and leaves nothing behind" {
    local holder id
    lab_up --set tenant_max_jobs=1
    holder=$(start_job --sharp -w 'n[1-2]')
    for _ in 1 2; do
        id=$(submit --sharp=wait -w 'n[3-4]' --wrap true)
        wait_for 20 daemon_knows "$id"
        in_lab scancel "$id"
        wait_for 10 job_is "$id" CANCELLED
    done
    id=$(submit --sharp=wait -w 'n[3-4]' --wrap true)
    wait_for 20 comment_has "$id" 'sharp={waiting'
    assert_never_prints 'expected to end' job_output "$id"
    in_lab scancel "$id"
    wait_for 20 events_are "$id" denied
    assert_contains "$(in_lab sharp_cmd why --job "$id")" 'the job ended while it waited'
    in_lab srun --sharp=wait -w 'n[3-4]' true >said 2>&1 3>&- &
    wait_for 20 grep -q 'sharp: waiting' said
    in_lab scancel $((id + 1))
    wait $! || true
    assert_no_match unavailable said
    # With no watcher to end its wait, only Slurm's signal can.
    id=$(submit --sharp=wait -w 'n[3-4]' --wrap true)
    wait_for 20 daemon_knows "$id"
    sharp_lab kill watch
    in_lab scancel "$id"
    wait_for 10 job_is "$id" CANCELLED
    in_lab scancel "$holder"
    wait_for 10 pool_is_full
    assert_equal "$(in_lab sharp_cmd history --json | jq -c '[.events[] | select(.event == "granted").job]')" "[\"$holder\"]"
}

@test "when the wait ends, an srun fails, and a batch job is requeued until it is served" {
    local id holder
    lab_up --set tenant_max_jobs=1 --site wait_timeout=1 --site watch_interval=1
    holder=$(start_job --sharp -w 'n[1-2]')
    run -1 in_lab srun --sharp=wait -w 'n[3-4]' echo the task ran
    assert_equal "${#lines[@]}" 2
    assert_contains "${lines[0]}" 'sharp: waiting: tenant_limit'
    assert_contains "${lines[1]}" 'sharp: denied: tenant_limit'
    id=$(submit --sharp=wait -w 'n[3-4]' --wrap 'echo ran $SHARP_GRANT')
    wait_for 20 comment_has "$id" 'sharp={requeued after it was denied: tenant_limit'
    in_lab scancel "$holder"
    release_requeued "$id"
    wait_for 30 job_said "$id" 'ran granted'
    comment_has "$id" 'sharp={granted type=sat rails=2 host_rails=2 groups=1 run=1'
}

@test "Ctrl-C ends an srun or an salloc that waits" {
    local launcher
    lab_up --set tenant_max_jobs=1 --site wait_timeout=600
    start_job --sharp -w 'n[1-2]'
    only_the_holder_runs() { [[ $(in_lab squeue --noheader --format=%i) == 1 ]]; }
    for launcher in srun salloc; do
        : >terminal
        { wait_for 20 grep -q 'sharp: waiting' terminal && printf '\003' && wait_for 20 only_the_holder_runs; } |
            LAB_TIMEOUT=25 in_lab script --quiet --flush --command "$launcher --sharp=wait -w n3,n4 touch ran" terminal
        assert_equal "${PIPESTATUS[0]}" 0
        test ! -e ran
    done
}

@test "what no wait can mend is refused at once, and not requeued" {
    local id
    lab_up --site wait_timeout=600
    id=$(submit --sharp=wait,rails=3 -N2 --wrap true)
    wait_for 20 job_is "$id" FAILED
    has_restarts "$id" 0
}

@test "wait=SECONDS outlasts an outage, and mode observe ends a wait" {
    lab_up --set tenant_max_jobs=1 --site silence_ms=400
    start_job --sharp -w 'n[1-2]'
    sharp_lab kill sharp_am
    in_lab srun --sharp=wait=50 -w 'n[3-4]' echo the task ran >said 2>&1 3>&- &
    local launcher=$!
    wait_for 20 grep -q 'sharp: waiting: no_answer' said
    sharp_lab start sharp_am
    wait_for 20 grep -q 'sharp: waiting: tenant_limit' said
    in_lab sharp_cmd mode observe
    wait_for 10 grep -q 'the task ran' said
    wait "$launcher"
}

@test "a waiting job sits out each restart of the daemon" {
    local holder id
    lab_up --set tenant_max_jobs=1
    holder=$(start_job --sharp -w 'n[1-2]')
    id=$(submit --sharp=wait -w 'n[3-4]' --wrap 'echo ran $SHARP_GRANT')
    wait_for 20 daemon_knows "$id"
    wait_for 20 has_waited "$id" 4
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    wait_for 20 daemon_knows "$id"
    wait_for 20 has_waited "$id" $(($(date +%s) - $(date -d "$(job_field "$id" StartTime)" +%s) + 5))
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    in_lab scancel "$holder"
    wait_for 30 job_said "$id" 'ran granted'
    has_restarts "$id" 0
}
