#!/usr/bin/env bats
# The scripts of docs/users.md as written, on nodes that refuse a second stream as switches do.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    lab_up --nodes 5 --an-set strict=yes
    mkdir bin
    # Two workers on each node, with the variables that torchrun gives them.
    cat >bin/torchrun <<'END'
#!/bin/sh
export TORCHELASTIC_RUN_ID=$SLURM_JOB_ID LOCAL_WORLD_SIZE=2 WORLD_SIZE=$((2 * SLURM_NNODES))
for local in 0 1; do LOCAL_RANK=$local RANK=$((2 * SLURM_NODEID + local)) sharp_hello -v 3 & done
wait
END
    cat >bin/python <<'END'
#!/bin/sh
[ ! -e fail ] || { touch "began.$SLURMD_NODENAME"; exec sleep 600; }
echo "$SLURMD_NODENAME group $SHARP_GRANT_GROUP collnet ${NCCL_COLLNET_ENABLE-unset} $*"
exec sharp_hello -v 3
END
    printf '#!/bin/sh\necho "hcoll $HCOLL_ENABLE_SHARP"\nexec sharp_hello\n' >solver
    chmod +x bin/* solver
}

setup() { cd "$SHARP_LAB_DIR" || return; }
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

submit_recipe() {
    recipe users.md "$1" >script.sh
    submit --export="ALL,PATH=$PWD/bin:$PATH" script.sh
}
count_is() { [[ $(job_output "$1" | grep -c -- "$2") == "$3" ]]; }
uses_are() { in_lab sharp_cmd history --json --job "$1" | json_is '[.events[].outcome // empty] | sort | join(" ") == $want' --arg want "$2"; }

@test "NCCL under torchrun: all its workers are one group, and the nodes report the use" {
    id=$(submit_recipe 'srun torchrun')
    wait_for 30 job_said "$id" NCCL_DEBUG
    assert_equal "$(grep -c 'an allreduce of 8 ranks' train.log)" 8
    wait_for 10 uses_are "$id" used
    assert_contains "$(in_lab sharp_cmd why --job "$id")" 'granted and used'
    assert_equal "$(in_lab sharp_cmd history --uses --json --job "$id" | jq -c '[.events[].event]')" '["use"]'
}

@test "Megatron with pipeline stages: each stage has its own trees" {
    id=$(submit_recipe pretrain_gpt.py)
    wait_for 30 count_is "$id" 'an allreduce of 2 ranks' 4
    count_is "$id" 'group 1 collnet 1 .* --use-sharp' 2
}

@test "HSDP with a spare: after a loss, the next step runs on new groups" {
    touch fail
    id=$(submit_recipe train_hsdp.py)
    wait_for 30 test -e began.n1 -a -e began.n2 -a -e began.n3 -a -e began.n4
    rm fail
    in_lab scontrol update nodename=n2 state=down reason=test
    in_lab scancel --quiet --signal=KILL "$id.0" || true
    wait_for 20 count_is "$id" 'an allreduce of 2 ranks' 4 || fail "$(job_output "$id")"
    job_said "$id" 'n5 group 1 collnet 1'
    in_lab scontrol update nodename=n2 state=resume || true # it may have come back by itself
}

@test "MPI: the verdict switches HCOLL on" {
    id=$(submit_recipe ./solver)
    wait_for 30 job_said "$id" 'an allreduce of 8 ranks'
    wait_for 10 count_is "$id" 'hcoll 1' 8
}

@test "a step that is one group joins by default, a spare passes, and two groups' ranks fail at once" {
    run -0 in_lab salloc --sharp=required,groups=2:cyclic,spare=1 -N5 -n10 sh -c \
        'srun -n5 sharp_hello && srun -N2 -n4 -w n2,n4 sharp_hello && ! srun -N2 -n2 -w n1,n2 sharp_benchmark'
    assert_contains "$output" 'n5 is a spare'
    assert_contains "$output" 'an allreduce of 2 ranks'
    assert_contains "$output" 'an allreduce of 4 ranks'
    assert_contains "$output" "no tree joins all of these ranks' hosts"
}

@test "a strict node refuses a second stream, and the job is on record as having fallen back" {
    id=$(submit --sharp=required -N2 --wrap "srun --overlap $BUILD_DIR/bin/soft_soak stop >/dev/null &
        until sharp_cmd history --json --job \$SLURM_JOB_ID | grep -q '\"used\"'; do sleep 0.1; done
        srun --overlap sharp_hello; sleep 600")
    wait_for 30 job_said "$id" 'another group streams on the tree'
    wait_for 10 uses_are "$id" 'fell_back used'
}
