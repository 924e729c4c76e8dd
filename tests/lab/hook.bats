#!/usr/bin/env bats
# sharp_hook: the site's scripts keep their say, and our failures are never Slurm's.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup() { SCRIPTS=$BATS_TEST_TMPDIR; }
teardown() { lab_down; }

script() {
    printf '#!/bin/sh\nPATH=/usr/bin:/bin\n%s\n' "$2" >"$SCRIPTS/$1"
    chmod +x "$SCRIPTS/$1"
}

has_run_twice() { (($(wc -l <"$SCRIPTS/runs") == 2)); }

hook() {
    printf '%s\n' "site_prolog $SCRIPTS/site" "site_epilog $SCRIPTS/site" "helper $SCRIPTS/helper" \
        "log_file $SCRIPTS/log" 'reserve_timeout 1' 'a_bad line' 'silence_ms wrong' >"$SCRIPTS/conf"
    SHARP_SLURM_CONF=$SCRIPTS/conf SLURM_SCRIPT_CONTEXT=$1_slurmctld SLURM_JOB_ID=1 SPANK_SHARP=required sharp_hook
}

@test "the hook links no libslurm" {
    assert_lacks "$(ldd "$(command -v sharp_hook)")" libslurm
    assert_contains "$(ldd "$(command -v sharp_slurm)")" libslurm
}

@test "the site's status is handed on, and a job that it fails reserves nothing" {
    script helper "echo \$1 >>$SCRIPTS/calls"
    script site 'exit 7'
    run -7 hook prolog
    run -7 hook epilog
    assert_equal "$(cat "$SCRIPTS/calls")" epilog
    script site 'kill -USR1 $$'
    run -138 hook prolog
}

@test "a helper that is missing, crashes, cannot load or hangs fails no job, and is logged" {
    script site "echo \$SLURM_SCRIPT_CONTEXT >>$SCRIPTS/calls"
    run -0 hook prolog
    run -0 hook epilog
    local fault
    for fault in 'kill -SEGV $$' 'exit 127' 'exit 1' 'exec sleep 600'; do
        script helper "$fault"
        run -0 hook prolog
    done
    assert_equal "$(sort "$SCRIPTS/calls" | uniq -c | xargs)" '1 epilog_slurmctld 5 prolog_slurmctld'
    local log
    log=$(cat "$SCRIPTS/log")
    assert_contains "$log" 'No such file or directory'
    assert_contains "$log" 'signal 11'
    assert_contains "$log" 'status 127; is it built for this Slurm release?'
    assert_contains "$log" 'did not end in time'
}

@test "under Slurm, a crashed helper costs nothing: the grant is made at the first step" {
    script helper 'kill -SEGV $$'
    lab_up --site helper="$SCRIPTS/helper"
    run -0 in_lab srun --sharp=required -N4 sharp_hello
    run -1 in_lab srun --sharp=required -N1 echo the task ran
    assert_lacks "$output" 'the task ran'
    wait_for 10 pool_is_full
}

@test "the site's own AdminComment is kept, and its slow epilog delays no grant" {
    script prolog "SLURM_CONF=/run/sharp-lab/etc/slurm.conf $(command -v scontrol) update jobid=\$SLURM_JOB_ID admincomment='ticket 42'"
    script epilog "touch $SCRIPTS/epilog-ran; exec sleep 600"
    lab_up --site site_prolog="$SCRIPTS/prolog" --site site_epilog="$SCRIPTS/epilog"
    in_lab srun --sharp=required -N4 true
    wait_for 10 test -e "$SCRIPTS/epilog-ran"
    in_lab srun --sharp=required -N4 true
    assert_contains "$(job_field 1 admin_comment)" 'ticket 42 sharp={granted'
}

@test "a prolog that slurmctld's restart cuts short gives one grant" {
    local id command='echo started $SHARP_GRANT; exec sleep 600'
    script prolog "echo >>$SCRIPTS/runs; until [ -e $SCRIPTS/go ]; do sleep 0.05; done"
    lab_up --site site_prolog="$SCRIPTS/prolog"
    # 26.05 takes the prolog that it killed for done, so the grant is made at the first step. It
    # loses the launch of a batch script then, with or without us.
    if slurm_is_at_least 26.05; then
        id=1
        in_lab salloc --no-shell --sharp=required -N2 >salloc.out 2>&1 3>&- &
    else
        id=$(submit --sharp=required -N2 --wrap "$command")
    fi
    wait_for 20 test -e "$SCRIPTS/runs"
    sharp_lab kill --signal TERM slurmctld
    sharp_lab start slurmctld
    slurm_is_at_least 26.05 || wait_for 60 has_run_twice
    touch "$SCRIPTS/go"
    if slurm_is_at_least 26.05; then
        # A step that comes before the nodes have answered the new slurmctld waits over a minute.
        wait_for 30 in_lab srun --immediate=1 --jobid="$id" -N2 true
        in_lab srun --jobid="$id" --sharp=required -N2 sh -c "$command" >job-1.out 2>&1 3>&- &
    fi
    wait_for 60 job_said "$id" 'started granted'
    assert_equal "$(in_lab sharp_cmd history --json | jq -c '[.events[].event]')" '["granted"]'
}

@test "sharp_slurm alone serves as the hooks, also when libslurm cannot start" {
    ln -s "$(command -v sharp_slurm)" "$SCRIPTS/sharp_slurm"
    ln -s /run/sharp-lab/etc/sharp_slurm.conf "$SCRIPTS/"
    lab_up --slurm PrologSlurmctld="$SCRIPTS/sharp_slurm" --slurm EpilogSlurmctld="$SCRIPTS/sharp_slurm"
    sharp_lab kill watch
    run -1 in_lab srun --sharp=required,rails=3 -N4 true
    assert_equal "${#lines[@]}" 1
    echo 'Nonsense=1' >broken.conf
    echo "slurm_conf $PWD/broken.conf" >>etc/sharp_slurm.conf
    run -0 in_lab srun --sharp=required -N4 true
    grep -q 'libslurm gave up' log/sharp_slurm.log
}

@test "a plugin that does not load, as after an upgrade of Slurm, stops no job" {
    echo "optional $SCRIPTS/spank_sharp.so" >"$SCRIPTS/plugstack.conf"
    echo 'not a plugin' >"$SCRIPTS/spank_sharp.so"
    grep -q '^optional .*/slurm-[0-9.]*/spank_sharp.so$' "$(dirname "$(command -v sharp_lab)")/../share/slurm-sharp/slurm-conf/plugstack.conf"
    lab_up --file "$SCRIPTS/plugstack.conf"
    run -0 --separate-stderr in_lab srun -N2 echo ran
    assert_equal "$output" $'ran\nran'
}
