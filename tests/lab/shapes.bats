#!/usr/bin/env bats
# sharp_lab brings up each shape of site. Those that go together share a lab.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

# shellcheck disable=SC2053  # the second is a pattern
is_recorded() { [[ $(in_lab sacct --allusers -XnP --jobs="$1" --format=User,Account,State,AllocTRES) == $2 ]]; }
pends_for() { [[ $(job_field "$1" Reason) == "$2" ]]; }
has_used_the_licence() {
    in_lab sacctmgr --immediate rollup "$1" "$2" &>/dev/null &&
        in_lab sreport -nP -t seconds -T license/sharp cluster AccountUtilizationByUser start="$1" end="$2" \
            format=Account,Login,Used | grep -q '^physics|user1|[1-9]'
}

@test "--accounting enforces and records the licence for --users, and --restd knows them" {
    local first second token jobs since
    need_other_user
    since=$(date +%FT%H:00)
    lab_up --nodes 2 --accounting --users 2 --restd
    run -0 --separate-stderr as_user user2 srun --sharp=required -N2 sh -c 'echo $(id -un) $SLURM_JOB_ACCOUNT $SHARP_GRANT'
    assert_equal "${lines[0]}" 'user2 lab granted'
    run ! as_user user2 srun -A physics true

    in_lab sacctmgr --immediate add account physics GrpTRES=license/sharp=1
    in_lab sacctmgr --immediate add user user1 account=physics
    wait_for 20 as_user user1 sbatch --test-only -A physics --wrap true
    first=$(as_user user1 sbatch --parsable -A physics --sharp=wait -N2 --wrap 'sleep 600')
    wait_for 20 job_is "$first" RUNNING
    second=$(as_user user1 sbatch --parsable -A physics --sharp=wait -N2 --wrap 'sleep 1')
    wait_for 20 pends_for "$second" AssocGrpLicense
    wait_for 20 is_recorded "$first" 'user1|physics|RUNNING|*license/sharp=1*'
    in_lab scancel "$first"
    wait_for 20 is_recorded "$second" 'user1|physics|COMPLETED|*'
    wait_for 20 has_used_the_licence "$since" "$(date -d '+1 hour' +%FT%H:00)"

    token=$(as_user user1 scontrol token)
    rest() { in_lab curl -sSf --noproxy '*' -H 'X-SLURM-USER-NAME: user1' -H "X-SLURM-USER-TOKEN: $1" "127.0.0.1:6820$2"; }
    jobs=$(rest "${token#*=}" /openapi/v3 | jq -r '[.paths | keys[] | select(test("^/slurm/v[^/]*/jobs/?$"))] | max')
    rest "${token#*=}" "$jobs" | json_is "any(.jobs[]; .job_id == $first)"
    run ! rest wrong "$jobs"

    sharp_lab kill --signal TERM slurmdbd
    run ! in_lab sacctmgr list account
    sharp_lab start slurmdbd
    assert_contains "$(in_lab sacctmgr list account)" physics
}

@test "--configless nodes see none of the lab's settings, and a --dynamic one has its host's name" {
    lab_up --nodes 3 --configless --dynamic late
    assert_no_match -i '^NodeName.*late' etc/slurm.conf
    assert_contains "$(in_lab scontrol show node late)" NodeHostName=n3
    run -0 in_lab srun -w late hostname
    assert_equal "$output" n3
    run -0 in_lab srun -w n1 find /run/sharp-lab/etc /run/sharp-lab -maxdepth 1 -name 'sharp_*'
    assert_equal "$output" ''
    sharp_lab run --on n1 -- timeout 60 srun --sharp=required -w n1,n2 sharp_hello
    wait_for 30 job_said "$(submit --sharp -w n1,n2 --wrap 'srun printenv SHARP_GRANT')" granted
    sharp_lab kill n1
    sharp_lab start n1
}

@test "a --backup controller takes over, on a host without the daemon's socket" {
    lab_up --nodes 1 --backup
    assert_equal "$(sharp_lab run --on ctl2 -- sh -c 'hostname; ls /run/sharp-lab' | xargs)" 'ctl2 etc log spool state'
    in_lab scontrol takeover
    wait_for 30 grep -q 'Running as primary controller' log/slurmctld2.log
    in_lab srun true
    grep -q 'Allocate.* JobId=\|allocate_resources JobId=' log/slurmctld2.log
}

@test "--auth slurm runs jobs and accounting with no munged" {
    need_slurm 23.11
    lab_up --nodes 2 --auth slurm --accounting
    run -1 in_lab pgrep munged
    assert_contains "$(in_lab scontrol show config)" auth/slurm
    in_lab srun -N2 true
    wait_for 20 is_recorded 1 '*|COMPLETED|*'
}

@test "a shape that cannot be had is refused, with the reason" {
    cd "$BATS_TEST_TMPDIR"
    mkdir bin
    printf '#!/bin/sh\necho slurm 23.02.7\n' >bin/slurmd
    chmod +x bin/slurmd
    PATH=$PWD/bin:$PATH run -1 sharp_lab up --dir lab --auth slurm
    assert_equal "$output" 'sharp_lab: --auth slurm needs Slurm 23.11 or later, and this is slurm 23.02.7'
    run -2 sharp_lab up --dir lab --auth none
    run -2 sharp_lab up --dir lab --users 100
    run -2 sharp_lab up --dir lab --dynamic n1
    assert_contains "$output" 'names another node'
    lab_up --nodes 1
    run -2 sharp_lab run --user user1 -- true
    assert_contains "$output" 'this lab has no user "user1"'
    run -2 sharp_lab run --on n1 -- true
    run -2 sharp_lab start slurmdbd
}
