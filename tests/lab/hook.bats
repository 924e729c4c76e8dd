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
    printf '%s\n' "site_prolog $SCRIPTS/site" "site_epilog $SCRIPTS/site" "am_address $SCRIPTS/nobody.sock" \
        "log_file $SCRIPTS/log" 'a_bad line' 'silence_ms wrong' >"$SCRIPTS/conf"
    SHARP_SLURM_CONF=$SCRIPTS/conf SLURM_SCRIPT_CONTEXT=$1_slurmctld SLURM_CLUSTER_NAME=c SLURM_JOB_ID=1 \
        SPANK_SHARP=required sharp_hook
}

@test "the hook links no libslurm" {
    assert_never_prints libslurm ldd "$(command -v sharp_hook)"
    assert_contains "$(ldd "$(command -v sharp_slurm)")" libslurm
}

@test "the plugin brings no libcrypto into Slurm's processes" {
    run -0 ldd "$BUILD_DIR"/prefix/lib/slurm-sharp/slurm-*/spank_sharp.so
    assert_lacks "$output" libcrypto
}

@test "the site's status is handed on, and a job that it fails reserves nothing" {
    script site 'exit 7'
    run -7 hook prolog
    assert_never_prints nobody.sock cat "$SCRIPTS/log"
    run -7 hook epilog
    assert_contains "$(cat "$SCRIPTS/log")" nobody.sock
    script site 'kill -USR1 $$'
    run -138 hook prolog
}

@test "the prolog reserves for a job that starts nothing, and waits neither for trees nor for sharp_am" {
    local holder id
    lab_up --hooks --set tenant_max_jobs=1 --site wait_timeout=600
    allocate() { LAB_TIMEOUT=20 in_lab salloc --no-shell "$@" 2>&1 | sed -n 's/.*Granted job allocation //p'; }
    holder=$(allocate --sharp -w 'n[1-2]')
    wait_for 10 comment_has "$holder" 'granted type=sat'
    id=$(allocate --sharp=wait -w 'n[3-4]')
    wait_for 10 is_waiting "$id"
    wait_for 10 job_is "$id" RUNNING
    in_lab scancel "$holder"
    wait_for 10 is_granted "$id"
    sharp_lab kill --signal STOP sharp_am
    wait_for 10 job_is "$(allocate --sharp=required -w 'n[1-2]')" RUNNING
    sharp_lab kill --signal CONT sharp_am
}

@test "the epilog releases a job whose nodes' epilogs are lost, with no watcher" {
    local id
    lab_up --hooks
    id=$(start_job --sharp --no-requeue -w 'n[1-2]')
    for name in watch n1 n2; do sharp_lab kill $name; done
    in_lab scancel "$id"
    wait_for 10 pool_is_full
}

@test "the site's own AdminComment is kept, and its slow epilog delays no grant" {
    script prolog "SLURM_CONF=/run/sharp-lab/etc/slurm.conf $(command -v scontrol) update jobid=\$SLURM_JOB_ID admincomment='ticket 42'"
    script epilog "touch $SCRIPTS/epilog-ran; exec sleep 600"
    lab_up --hooks --site site_prolog="$SCRIPTS/prolog" --site site_epilog="$SCRIPTS/epilog"
    in_lab srun --sharp=required -N4 true
    wait_for 10 test -e "$SCRIPTS/epilog-ran"
    in_lab srun --sharp=required -N4 true
    assert_contains "$(job_field 1 admin_comment)" 'ticket 42 sharp={granted'
}

@test "a prolog that slurmctld's restart cuts short gives one grant" {
    local id command='echo started $SHARP_GRANT; exec sleep 600'
    script prolog "echo >>$SCRIPTS/runs; until [ -e $SCRIPTS/go ]; do sleep 0.05; done"
    lab_up --hooks --site site_prolog="$SCRIPTS/prolog"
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

@test "sharp_slurm alone serves as the hooks" {
    ln -s "$(command -v sharp_slurm)" "$SCRIPTS/sharp_slurm"
    ln -s /run/sharp-lab/etc/sharp_slurm.conf "$SCRIPTS/"
    lab_up --slurm PrologSlurmctld="$SCRIPTS/sharp_slurm" --slurm EpilogSlurmctld="$SCRIPTS/sharp_slurm"
    in_lab salloc --no-shell --sharp -N2
    wait_for 10 is_granted 1
}

@test "a plugin that does not load, as after an upgrade of Slurm, stops no job" {
    echo "optional $SCRIPTS/spank_sharp.so" >"$SCRIPTS/plugstack.conf"
    echo 'not a plugin' >"$SCRIPTS/spank_sharp.so"
    grep -q '^optional .*/slurm-[0-9.]*/spank_sharp.so$' "$(dirname "$(command -v sharp_lab)")/../share/slurm-sharp/slurm-conf/plugstack.conf"
    lab_up --file "$SCRIPTS/plugstack.conf"
    run -0 --separate-stderr in_lab srun -N2 echo ran
    assert_equal "$output" $'ran\nran'
}
