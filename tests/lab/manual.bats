#!/usr/bin/env bats
# The roll-out of docs/admin.md as written, and then its way back.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

# A running Slurm with nothing of ours. The examples are the lab's copies, which have its paths.
bare_cluster() {
    lab_up --nodes 2 --set mode=observe --set driver=advisory --slurm 'PartitionName=gpu Nodes=ALL'
    sharp_lab kill watch
    sharp_lab kill sharp_am
    rm -r state/sharp_am
    mkdir examples bin
    mv etc/{sharp_am.cfg,sharp_slurm.conf,plugstack.conf,job_submit.lua} examples/
    printf '#%s\n' {Pro,Epi}logSlurmctld=/run/sharp-lab/etc/sharp_hook >examples/slurm.conf
    sed -i '/^JobSubmitPlugins=/d' etc/slurm.conf
    cat >bin/systemctl <<'END'
#!/bin/bash -e
case ${!#} in
slurm-sharp-am) names=sharp_am ;;
slurm-sharp-watch) names=watch ;;
slurmd) names=$(</run/sharp-lab/etc/nodes) ;;
*) names=${!#} ;;
esac
for name in $names; do
    [[ $1 != reload ]] || exec sharp_lab inside kill_daemon "$name" HUP
    [[ $1 == enable ]] || sharp_lab inside kill_daemon "$name" TERM
    [[ $1 == disable ]] || sharp_lab inside start_daemon "$name"
done
END
    chmod +x bin/*
    shell <<<'systemctl restart slurmctld; systemctl restart slurmd'
}

# Runs its input in the lab, with the lab's paths for the packages'.
shell() {
    local script
    script=$(sed -E "s,/etc/slurm(-sharp)?,/run/sharp-lab/etc,g; s,/usr/share/slurm-sharp/slurm-conf,/run/sharp-lab/examples,
        s,/usr/lib/x86_64-linux-gnu,$BUILD_DIR/prefix/lib,")
    in_lab env PATH="$PWD/bin:$PATH" bash -e -c "$script" </dev/null 3>&-
}

doctor_agrees() { run shell <<<"$1" && ((status == 0)); }
doctor_objects() { run shell <<<"$1" && ((status == 1)); }

# A step's last command is doctor's. It must fail before the others, and say what the page says after.
take_step() {
    local commands check
    commands=$(recipe admin.md "# Step $1.")
    check=${commands##*$'\n'}
    doctor_objects "$check" || fail "doctor is content before step $1:" "$output"
    shell <<<"${commands%$'\n'*}"
    wait_for 20 doctor_agrees "$check" || fail "after step $1:" "$output"
    grep -qxF "    ${lines[-1]}" "$SOURCE_DIR/docs/admin.md" || fail "the page does not have: ${lines[-1]}"
}

undo_step() {
    local commands
    commands=$(recipe admin.md "# Undo step $1.")
    shell <<<"$commands"
    wait_for 20 doctor_objects "$(recipe admin.md "# Step $1." | tail -n 1)" || fail "step $1 is not undone:" "$output"
}

# A user who sets the variable, as people do without us.
job_sees() {
    assert_equal "$(in_lab env NCCL_COLLNET_ENABLE=1 srun "${@:2}" sh -c 'echo "[$SHARP_GRANT] $NCCL_COLLNET_ENABLE"' | sort -u)" "$1"
}

@test "each step of the roll-out does what the page says, and so does its way back" {
    local step
    bare_cluster
    for step in 1 2 3; do take_step $step; done
    job_sees '[] 1' -N2 -p gpu
    in_lab sharp_cmd history --json | json_is 'any(.events[]; .event == "granted" and .observed)'
    take_step 4
    job_sees '[] 1' -N2
    job_sees '[granted] 1' -N2 -p gpu
    take_step 5
    job_sees '[granted] 1' -N2
    job_sees '[] 1' -N1
    take_step 6
    assert_contains "$(in_lab srun --sharp=wait -N2 sh -c 'scontrol show job $SLURM_JOB_ID')" Licenses=sharp
    take_step 7
    if has_steering; then
        take_step 8
        job_sees '[granted] 1' -N2
        in_lab sharp_cmd doctor
        undo_step 8
    fi
    for step in 7 6 5 4 3 2 1; do undo_step $step; done
    job_sees '[] 1' -N2 -p gpu
    assert_never_prints sharp sed -e '/^#/d' -e 's,/run/sharp-lab,,' etc/{slurm,plugstack}.conf
}
