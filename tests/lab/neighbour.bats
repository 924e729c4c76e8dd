#!/usr/bin/env bats
# We share a job's record and its hooks with the site, and fit each shape of site.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

script() { printf '#!/bin/sh\n%s\n' "$2" >"$BATS_TEST_TMPDIR/$1" && chmod +x "$BATS_TEST_TMPDIR/$1"; }

@test "several site prologs run in order, and the JSON that one writes still parses" {
    local id
    script one "echo one >>$BATS_TEST_TMPDIR/order"
    script two "echo two >>$BATS_TEST_TMPDIR/order
        SLURM_CONF=/run/sharp-lab/etc/slurm.conf $(command -v scontrol) update job=\$SLURM_JOB_ID admincomment='{\"vm\":\"nd96\"}'"
    lab_up --hooks --site site_prolog="$BATS_TEST_TMPDIR/one" --site site_prolog="$BATS_TEST_TMPDIR/two"
    id=$(start_job --sharp -N2)
    assert_equal "$(paste -sd' ' "$BATS_TEST_TMPDIR/order")" 'one two'
    job_field "$id" admin_comment | json_is '.vm == "nd96" and (.sharp | contains("granted type=sat"))'
    chmod -x "$BATS_TEST_TMPDIR/two"
    run -2 in_lab sharp_slurm settings
    assert_contains "$output" "site_prolog $BATS_TEST_TMPDIR/two cannot be run"
    run -1 in_lab sharp_cmd doctor
    assert_contains "$output" "site_prolog $BATS_TEST_TMPDIR/two cannot be run"
}

@test "a site_prolog or site_epilog that nothing will run fails doctor" {
    script own true
    lab_up --site site_epilog="$BATS_TEST_TMPDIR/own"
    run -1 in_lab sharp_cmd doctor
    assert_contains "$output" 'nothing runs site_epilog, since EpilogSlurmctld is not sharp_hook'
}

@test "the shortest jobs have their verdicts in sacct, whether they are granted or refused" {
    lab_up --nodes 2 --accounting
    in_lab sh -c 'for i in 1 2 3 4 5; do
        srun --sharp -N2 true; salloc --sharp -N2 true; srun --sharp=required,rails=3 -N2 true
    done; true'
    count_is() { [[ $(in_lab sacct --allusers -XnP --format=AdminComment | grep -c "^sharp={$1") == "$2" ]]; }
    wait_for 20 count_is granted 10
    wait_for 20 count_is 'denied: too_few_hcas' 5
}

@test "an ordinary end is one event, a loss names its nodes, and the record stays true" {
    local id
    lab_up --nodes 8 --accounting
    for id in 1 2 3 4; do
        in_lab srun --sharp=required -N8 true
        wait_for 20 events_are "$id" 'granted released'
    done
    id=$(start_job --sharp=groups=2 -w 'n[1-4]')
    in_lab scontrol update job="$id" nodelist='n[1-3]'
    wait_for 20 events_are "$id" 'granted shrunk'
    assert_contains "$(in_lab sharp_cmd why --job "$id")" 'lost: n4'
    wait_for 20 comment_has "$id" 'n3 is left in a group that has no tree'
    id=$(start_job --sharp -w 'n[5-6]')
    in_lab scontrol requeue "$id"
    wait_for 20 comment_has "$id" 'sharp={requeued, and its trees released'
}

@test "a configless node needs nothing but the plugin, also for sharp_cmd" {
    lab_up --nodes 2 --configless
    on_node() { sharp_lab run --on n1 -- env -u SHARP_AM_ADDRESS -u SHARP_SLURM_CONF timeout 60 "$@"; }
    on_node srun --sharp=required -N2 sharp_hello
    assert_contains "$(on_node sharp_cmd why 'n[1-2]')" 'Would be granted now'
    run on_node sharp_cmd doctor
    assert_contains "$output" 'jobs here reach sharp_am at 127.0.0.1:6136'
    assert_contains "$output" 'sharp_am    release'
}

@test "a dynamic node is found by its NodeHostName" {
    lab_up --nodes 3 --dynamic late
    in_lab srun --sharp=required -w n1,late sharp_hello
    in_lab sharp_cmd doctor --json | json_is '.findings[] | select(.check == "nodes") | .status == "ok"'
    wait_for 20 pool_is_full
}

@test "a backup controller's hooks reach the daemon without its socket" {
    lab_up --nodes 2 --backup --hooks
    in_lab scontrol takeover
    wait_for 30 grep -q 'Running as primary controller' log/slurmctld2.log
    in_lab salloc --sharp=required -N2 srun sharp_hello
}

@test "a script that comes through slurmrestd asks with its #SBATCH line" {
    local token route
    need_other_user
    lab_up --nodes 2 --restd --accounting --users 1
    token=$(as_user user1 scontrol token)
    rest() {
        in_lab curl -sS --noproxy '*' -H 'X-SLURM-USER-NAME: user1' -H "X-SLURM-USER-TOKEN: ${token#*=}" \
            -H 'Content-Type: application/json' "${@:2}" "127.0.0.1:6820$1"
    }
    route=$(rest /openapi/v3 | jq -r '[.paths | keys[] | select(test("^/slurm/v[^/]*/job/submit$"))] | max')
    body() {
        jq -n --arg words "$1" --arg home /run/sharp-lab/state/home/user1 --arg old "$(slurm_is_at_least 23.02 || echo yes)" '
            {script: "#!/bin/sh\n#SBATCH --sharp=\($words)\necho verdict $SHARP_GRANT_TYPE",
             job: ({current_working_directory: $home, standard_output: "\($home)/out"} +
                   if $old == "yes" then {nodes: 2, environment: {PATH: "/bin"}}
                   else {minimum_nodes: 2, environment: ["PATH=/bin"]} end)}'
    }
    rest "$route" -d "$(body required,llt)"
    wait_for 30 grep -qs 'verdict llt' state/home/user1/out
    rest "$route" -d "$(body requird)"
    wait_for 30 grep -qs 'unknown word "requird"' state/home/user1/out
}

@test "srun --async gets its verdict on the nodes" {
    local id
    need_slurm 26.05
    lab_up --nodes 2 --slurm SlurmctldParameters=enable_stepmgr --slurm PrologFlags=Contain
    id=$(submit --stepmgr --sharp=required -N2 --wrap "srun --async -o $PWD/async sh -c 'echo \$SHARP_GRANT \${#SHARP_GRANT_KEY}'; sleep 600")
    has_two() { [[ $(grep -sc 'granted 32' async) == 2 ]]; }
    wait_for 30 has_two
}

@test "a host that cannot authenticate says so, and not that sharp_am does not answer" {
    lab_up --plugin munge_socket=/nowhere
    run -0 in_lab srun --sharp -N2 true
    assert_contains "$output" 'unavailable: unauthenticated: sharp_am at 127.0.0.1:6136: cannot authenticate'
}

@test "under auth/slurm no munged is needed, a key crosses encrypted, and a request cannot be replayed" {
    local id key
    need_slurm 23.11
    need_other_user
    lab_up --nodes 2 --auth slurm --users 2
    run -1 in_lab pgrep munged
    as_user user1 srun --sharp=required -N2 sharp_hello
    assert_contains "$(as_user user1 srun --sharp -N1 true 2>&1)" 'denied: too_few_hcas'
    in_lab sharp_cmd doctor
    id=$(as_user user1 sbatch --parsable -o /dev/null --sharp -N2 --wrap 'exec sleep 600')
    wait_for 20 is_granted "$id"
    in_lab timeout 50 socat -v -r "$PWD/asked" TCP-LISTEN:7000,bind=127.0.0.1,fork TCP:127.0.0.1:6136 2>wire.log 3>&- &
    echo 'am_address 127.0.0.1:7000' >relay.conf
    variables() {
        as_user "$1" env SLURM_JOB_ID="$id" SLURM_CLUSTER_NAME=lab SLURM_SHARP=preferred \
            sharp_slurm env --conf /run/sharp-lab/relay.conf --json
    }
    has_key() { key=$(variables user1 | jq -er .SHARP_GRANT_KEY); }
    wait_for 10 has_key
    assert_contains "$(cat wire.log)" '"cms"'
    assert_never_prints "$key" cat wire.log
    assert_contains "$(variables user2 2>&1)" 'belongs to another user'
    assert_never_prints '{"v":1,"sack":"' cat wire.log
    run -0 in_lab socat -t 5 - TCP:127.0.0.1:6136 < <(echo '{"v":1,"op":"hello","auth":"sack"}' && tail -n 1 asked)
    assert_contains "$output" 'cannot be decrypted'
    # A munged that the packages started has no part in it.
    (umask 077 && head -c 128 /dev/urandom >etc/stray.key)
    in_lab munged --force --key-file=/run/sharp-lab/etc/stray.key --socket=/run/munge/munge.socket.2 \
        --pid-file=/run/stray.pid --seed-file=/run/stray.seed --log-file=/run/stray.log 3>&-
    as_user user1 sharp_cmd jobs --am 127.0.0.1:6136
    assert_contains "$(in_lab sharp_cmd doctor)" 'no munged is used'
}

@test "a daemon that has lost its state relearns the running jobs' grants before it grants anything" {
    local id
    lab_up --set tenant_max_jobs=2
    id=$(start_job --sharp=hcas=mlx5_1 -w 'n[1-2]')
    for _ in 1 2; do
        sharp_lab kill sharp_am
        rm -r state/sharp_am
        sharp_lab start sharp_am
        run -1 in_lab srun --sharp=required -w 'n[1-2]' true
        assert_contains "$output" "n1 mlx5_1 serves job $id"
    done
}
