#!/usr/bin/env bats
# Every way of asking, and an environment that is always the job's own.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load ../helpers/lab

SHOW='echo "$SHARP_GRANT $SHARP_GRANT_TYPE"'

setup_file() { lab_up --nodes 8; }
setup() { cd "$BATS_TEST_TMPDIR" || return; }
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

# Runs a batch job to its end, and leaves its output, without the plugin's lines, in $output.
batch() {
    id=$(submit "$@")
    wait_for 30 job_is "$id" COMPLETED || { job_output "$id" && false; }
    output=$(job_output "$id" | { grep -v '^sharp: ' || true; })
}

@test "#SBATCH --sharp reaches the script and its steps, with one line for each" {
    printf '#!/bin/sh\n#SBATCH --sharp=llt -N2\n%s\nsrun sh -c %q\n' "$SHOW" "$SHOW" >job.sh
    batch job.sh
    assert_equal "$output" $'granted llt\ngranted llt\ngranted llt'
    assert_equal "$(job_output "$id" | grep -c '^sharp: granted')" 2
}

@test "--export=NONE loses nothing" {
    run --separate-stderr in_lab srun --export=NONE --sharp=llt -N2 /bin/sh -c "$SHOW"
    assert_equal "$output" $'granted llt\ngranted llt'
    batch --export=NONE --sharp=llt -N2 --wrap "$SHOW; $(in_lab which srun) /bin/sh -c '$SHOW'"
    assert_equal "$output" $'granted llt\ngranted llt\ngranted llt'
}

@test "SLURM_SHARP asks like the option, which overrules it" {
    run --separate-stderr in_lab env SLURM_SHARP=llt srun -N2 sh -c "$SHOW"
    assert_equal "$output" $'granted llt\ngranted llt'
    SLURM_SHARP=llt batch --export=NONE -N2 --wrap "$SHOW"
    assert_equal "$output" 'granted llt'
    SLURM_SHARP=required batch --sharp=off -N2 --wrap "srun sh -c 'echo \"[\$SHARP_GRANT]\"'"
    assert_equal "$output" $'[]\n[]'
}

@test "SBATCH_NETWORK=sharp and --network=sharp are a bare --sharp" {
    SBATCH_NETWORK=sharp batch -N2 --wrap "$SHOW"
    assert_equal "$output" 'granted sat'
    batch --network=sharp -N2 --wrap "$SHOW"
    assert_equal "$output" 'granted sat'
    run --separate-stderr in_lab srun --network=sharp -N2 sh -c "$SHOW"
    assert_equal "$output" $'granted sat\ngranted sat'
}

@test "a job that comes with no plugin, as from slurmrestd, asks through job_submit.lua" {
    sed 's|^PlugStackConfig=.*|PlugStackConfig=/dev/null|' "$SHARP_LAB_DIR/etc/slurm.conf" >slurm.conf
    id=$(in_lab env SLURM_CONF="$PWD/slurm.conf" sbatch --parsable -o "$SHARP_LAB_DIR/job-%j.out" \
        --network=sharp -N2 --wrap "$SHOW; echo \$SLURM_SHARP")
    wait_for 30 job_is "$id" COMPLETED
    assert_contains "$(job_output "$id")" $'granted sat\npreferred'
}

@test "each task of an array has its own grant" {
    in_lab sbatch --wait --array=1-3 --exclusive -N2 --sharp=required -o 'task-%a' \
        --wrap 'echo $SHARP_GRANT $SHARP_GRANT_KEY'
    assert_equal "$(cat task-* | grep '^granted' | sort -u | wc -l)" 3
}

@test "each component of a heterogeneous job has its own verdict, whichever srun launches first" {
    local show='echo $SLURMD_NODENAME $SHARP_GRANT $SHARP_GRANT_TYPE' preload
    cc -D_GNU_SOURCE -shared -fPIC -o late_thread.so "$SOURCE_DIR/tests/helpers/late_thread.c"
    for preload in '' "$PWD/late_thread.so"; do
        run --separate-stderr in_lab env LD_PRELOAD="$preload" srun --sharp=sat -w 'n[1-2]' sh -c "$show" : \
            --sharp=llt -w 'n[3-4]' sh -c "$show" : --sharp -w n5 sh -c "$show" : --sharp=off -w 'n[6-7]' sh -c "$show"
        assert_status 0
        assert_equal "$(sort <<<"$output" | paste -sd,)" \
            'n1 granted sat,n2 granted sat,n3 granted llt,n4 granted llt,n5 denied,n6,n7'
    done
}

@test "a step on some components of a heterogeneous job gives each its own words" {
    local show='echo $SLURMD_NODENAME $SHARP_GRANT $SHARP_GRANT_TYPE'
    printf '%s\n' '#!/bin/sh' '#SBATCH -w n[1-2]' '#SBATCH hetjob' '#SBATCH -w n[3-4] --sharp=llt' '#SBATCH hetjob' \
        '#SBATCH -w n[5-6] --sharp=sat' '#SBATCH hetjob' '#SBATCH -w n[7-8] --sharp=llt' \
        "srun --het-group 1 --sharp=llt sh -c '$show' : --het-group=2 --sharp=sat sh -c '$show' : \\
            --het-group=3 --sharp=off sh -c '$show' 2>/dev/null | sort" >job.sh
    in_lab sbatch -Q -W -o out job.sh
    assert_equal "$(paste -sd, out)" 'n3 granted llt,n4 granted llt,n5 granted sat,n6 granted sat,n7,n8'
}

@test "--sharp on an inner srun alone grants for the whole job, until it ends" {
    id=$(submit -N4 --wrap "echo \"[\$SHARP_GRANT]\"; srun -N2 -n2 --sharp=required sh -c '$SHOW'; echo over; sleep 600")
    wait_for 30 job_said "$id" over
    assert_equal "$(job_output "$id" | grep -v '^sharp: ' | paste -sd,)" '[],granted sat,granted sat,over'
    assert_equal "$(job_json "$id" | jq -c '[.trees[].members | length]')" '[4,4]'
    assert_contains "$(job_field "$id" admin_comment)" 'sharp={granted'
    in_lab scancel "$id"
    wait_for 10 holders_are ''
}

@test "a step cannot change its job's grant, and is told so" {
    batch -N2 --sharp=llt --wrap "srun --sharp=sat,required true || echo failed"
    assert_contains "$(job_output "$id")" 'bad_request: the job holds llt trees on 2 rails'
    assert_equal "$output" failed
}

@test "a nested sbatch gets its own grant, never its parent's key" {
    local show='echo $SHARP_GRANT $SHARP_GRANT_KEY'
    batch --sharp -w 'n[1-2]' --wrap "$show; sbatch -Q -W -w 'n[3-4]' -o child --wrap '$show'
        sbatch -Q -W -w 'n[3-4]' -o off --sharp=off --wrap 'env | grep -E \"^(SHARP|NCCL)\"; true'"
    [[ $output =~ ^granted\ [0-9a-f]{32}$ && $(tail -n 1 child) =~ ^granted\ [0-9a-f]{32}$ ]]
    assert_never_prints "${output#granted }" cat child
    assert_equal "$(sort off | xargs)" 'NCCL_COLLNET_ENABLE=0 NCCL_IGNORE_COLLNET_MISMATCH=1'
}

@test "a refused job's NCCL_COLLNET_ENABLE=0 does not reach a granted job that it submits" {
    local show='echo $SHARP_GRANT $NCCL_COLLNET_ENABLE [$SHARP_GRANT_REASON]'
    batch --sharp -w n1 --wrap "$show; sbatch -Q -W -N2 -w 'n[3-4]' -o child --wrap '$show'"
    assert_contains "$output" 'denied 0 [too_few_hcas'
    assert_equal "$(tail -n 1 child)" 'granted 1 []'
}

@test "off switches SHARP off for one step, and leaves the user's other values" {
    local show='echo [$SHARP_GRANT] [$NCCL_COLLNET_ENABLE] [$SHARP_COLL_ENABLE_SAT]'
    batch --sharp -N2 --wrap "export SHARP_COLL_ENABLE_SAT=7; srun -N1 -n1 --sharp=off sh -c '$show'
        SLURM_SHARP=off srun -N1 -n1 sh -c '$show'"
    assert_equal "$output" $'[] [0] [7]\n[] [0] [7]'
}

@test "a value that the user set stands, except in the SHARP_GRANT variables and the switches" {
    run --separate-stderr in_lab env NCCL_COLLNET_ENABLE=5 SHARP_USE_USER_QKEY=TRUE SHARP_GRANT=granted \
        SHARP_GRANT_KEY=stolen srun --sharp -N1 sh -c \
        'echo $NCCL_COLLNET_ENABLE $SHARP_USE_USER_QKEY $SHARP_GRANT "[$SHARP_GRANT_KEY]"'
    assert_equal "$output" '0 TRUE denied []'
}

@test "a script that switches SHARP on for its srun has asked, and a job of one node has not" {
    batch -N2 --wrap "export NCCL_COLLNET_ENABLE=1; srun -N1 -n1 sh -c '$SHOW'"
    assert_equal "$output" 'granted sat'
    run -0 in_lab env NCCL_COLLNET_ENABLE=1 srun -N1 sh -c 'echo "[$SHARP_GRANT] $NCCL_COLLNET_ENABLE"'
    assert_equal "$output" '[] 1'
    run -0 in_lab env NCCL_COLLNET_ENABLE=1 srun --export=NONE -N2 /bin/true
    assert_equal "$output" ''
}

@test "salloc: its shell and its steps have the grant, and sharp_cmd env gives it to another shell" {
    cat >session.sh <<'END'
echo "shell $SHARP_GRANT $SHARP_GRANT_HCAS $NCCL_COLLNET_ENABLE ${#SHARP_GRANT_KEY}"
srun sh -c 'echo step $SHARP_GRANT'
unset SHARP_GRANT SHARP_GRANT_KEY
eval "$(sharp_cmd env)"
echo "again $SHARP_GRANT $NCCL_COLLNET_ENABLE ${#SHARP_GRANT_KEY}"
END
    run -0 --separate-stderr in_lab salloc --sharp=required -N2 sh session.sh
    assert_equal "$(paste -sd, <<<"$output")" 'shell granted mlx5_0:1,mlx5_1:1 1 32,step granted,step granted,again granted 1 32'
}

@test "mpirun's ranks have the same grant as salloc's shell" {
    [[ $(mpirun --version) == *') 4.'* ]] || skip "from Open MPI 5, mpirun does not start on nodes that share one host"
    cat >session.sh <<'END'
export OMPI_MCA_oob_tcp_if_include=lo OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
mpirun --oversubscribe -np 2 --map-by node sh -c 'echo $SHARP_GRANT $SHARP_GRANT_ID' | sed "s/$SHARP_GRANT_ID/same/"
END
    run -0 --separate-stderr in_lab salloc --sharp=required -N2 sh session.sh
    assert_equal "$output" $'granted same\ngranted same'
}

@test "a refused salloc that requires SHARP does not run its command, and says why in a few lines" {
    run ! in_lab salloc --sharp=required,rails=3 -N8 echo the command ran
    assert_contains "$output" 'sharp: denied: too_few_hcas'
    assert_lacks "$output" 'the command ran'
    ((${#lines[@]} <= 7))
}

@test "a refused step leaves its CPUs to the next" {
    batch --sharp=llt -N2 -n4 --wrap 'srun --sharp=required,sat true ||
        srun --jobid=$SLURM_JOB_ID --sharp=required,sat true 2>/dev/null || srun echo next'
    assert_equal "$(xargs <<<"$output")" 'next next next next'
}

@test "#SBATCH --sharp overrules what the submitting job passes on" {
    printf '#!/bin/sh\n#SBATCH --sharp=required,sat -w n[3-4]\n%s\n' "$SHOW" >child.sh
    batch --sharp=off -w n1 --wrap 'sbatch -Q -W -N2 -o child child.sh'
    assert_equal "$(tail -n 1 child)" 'granted sat'
}

@test "a step in a heterogeneous batch job gets its own component's verdict" {
    local show='echo $SLURMD_NODENAME $SHARP_GRANT $SHARP_GRANT_TYPE'
    printf '%s\n' '#!/bin/sh' '#SBATCH -w n[1-2]' '#SBATCH hetjob' '#SBATCH -w n[3-4] --sharp=llt' '#SBATCH hetjob' \
        '#SBATCH -w n[5-6] --sharp=required,sat' "srun --het-group=2 sh -c '$show' 2>/dev/null | sort" \
        "srun --het-group=0,1,2 sh -c '$show' 2>/dev/null | sort" \
        "SLURM_SHARP=off srun --het-group=1,2 sh -c '$show' | sort" >job.sh
    in_lab sbatch -Q -W -o out job.sh
    assert_equal "$(paste -sd, out)" \
        'n5 granted sat,n6 granted sat,n1,n2,n3 granted llt,n4 granted llt,n5 granted sat,n6 granted sat,n3,n4,n5,n6'
}

@test "a refused component that requires SHARP stops the whole heterogeneous job" {
    run ! in_lab srun --sharp=required -w 'n[1-2]' echo a task ran : -w n3 echo a task ran
    assert_contains "$output" 'sharp: denied: too_few_hcas'
    assert_lacks "$output" 'a task ran'
    run ! in_lab sbatch -Q -W -o out --sharp=required -w 'n[1-2]' : -w n3 --wrap 'echo the script ran'
    assert_contains "$(cat out)" $'sharp: component 1 stops the whole job:\nsharp: denied: too_few_hcas'
    assert_never_prints 'the script ran' cat out
}

@test "wrong words that get past the plugin stop the job, with the reason" {
    sed 's|^PlugStackConfig=.*|PlugStackConfig=/dev/null|' "$SHARP_LAB_DIR/etc/slurm.conf" >slurm.conf
    id=$(in_lab env SLURM_CONF="$PWD/slurm.conf" sbatch --parsable -o "$SHARP_LAB_DIR/job-%j.out" \
        --export=ALL,SLURM_SHARP=requird -N2 --wrap 'echo the script ran')
    wait_for 30 job_is "$id" FAILED
    assert_contains "$(job_output "$id")" 'sharp: bad_request: SLURM_SHARP: unknown word "requird"'
    assert_never_prints 'the script ran' job_output "$id"
}

@test "a restart count that is inherited from a requeued job changes nothing" {
    local show='echo ${#SHARP_GRANT_KEY} $SHARP_GRANT_GROUP'
    run -0 --separate-stderr in_lab env SLURM_RESTART_COUNT=1 srun --sharp=groups=2 -N4 sh -c "$show"
    assert_equal "$(sort -u <<<"$output" | paste -sd,)" '32 0,32 1'
    SLURM_RESTART_COUNT=1 batch --sharp -N2 --wrap "srun sh -c '$show'"
    assert_equal "$output" $'32 0\n32 0'
}

@test "a plain job that a heterogeneous job submits has no components" {
    in_lab sbatch -Q -W -o out -w n1 : -w n2 \
        --wrap "sbatch -Q -W -N2 -w 'n[3-4]' -o child --sharp=required --wrap 'echo \$SHARP_GRANT'"
    assert_equal "$(tail -n 1 child)" granted
    assert_no_match component child
}

@test "the parts of one step in one job must agree" {
    run ! in_lab salloc -N4 srun -N2 --sharp=off echo a task ran : -N2 --sharp=required echo a task ran
    assert_contains "$output" 'one part of this step asks for off, and another for required'
    assert_lacks "$output" 'a task ran'
    run ! in_lab salloc -N4 --sharp=required srun -N2 echo a task ran : -N2 --sharp=off echo a task ran
    assert_lacks "$output" 'a task ran'
    run -0 --separate-stderr in_lab salloc -N4 --sharp=required srun -N2 sh -c "$SHOW" : -N2 sh -c "$SHOW"
    assert_equal "$(uniq -c <<<"$output" | xargs)" '4 granted sat'
}

@test "a step from outside inherits its job's words" {
    id=$(start_job --sharp=required,llt -N2)
    run -0 --separate-stderr in_lab srun --jobid="$id" --overlap -N1 sh -c "$SHOW"
    assert_equal "$output" 'granted llt'
    run -1 in_lab srun --jobid="$id" --overlap --sharp=sat -N1 true
    assert_contains "$output" 'not running, since SHARP is required'
}

@test "a job that cannot have the words that it inherits is told the way out" {
    batch --sharp=required -N2 --wrap 'sbatch -N1 --wrap true; true'
    assert_contains "$output" 'inherited --sharp from the job that submits it; give it --sharp=off'
}
