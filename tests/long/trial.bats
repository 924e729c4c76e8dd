#!/usr/bin/env bats
# sharp_cmd trial on real Slurm, with a stand-in for all_reduce_perf. To run it:
#   scripts/test tests/long/trial.bats
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() { lab_up --nodes 4 --gpus 2; }
setup() {
    cd "$SHARP_LAB_DIR" || return
    PROGRAM=$(realpath "$BATS_TEST_DIRNAME/../helpers/all_reduce_perf")
}
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

# trial SITE HOSTS [OPTION]...: leaves the report in the file `report`.
trial() {
    LAB_TIMEOUT=200 in_lab env SITE="$1" sharp_cmd trial --json --program "$PROGRAM" --logs "logs.$SRANDOM" "${@:2}" \
        >report 2>said || true
    cat said report
}
says() { json_is "$1" <report; }
status_is() { in_lab sharp_cmd status --json | json_is "$1"; }

@test "a good site: NCCL chooses SHARP, and the daemon keeps the result" {
    trial good 'n[1-2]'
    says '.verdict == "pays" and .proven and .nccl_chooses == "yes" and .grant == "granted" and .ranks == 4
        and .manager == "answered" and .recorded and (.runs | length) == 3'
    grep -q 'forced: 16 MiB at' said
    status_is '.last_trial | .hosts == "n[1-2]" and .pays_from == 4194304'
}

@test "a bad port is singled out, its drain works, and a good trial ends its alert" {
    trial n1/mlx5_1 'n[1,3]'
    trial n2/mlx5_1 'n[1-3]'
    status_is '[.reported_faults[].place] == ["n2/mlx5_1"]'
    says '.verdict == "refused" and .alerts == ["n2/mlx5_1"] and (.refused | length) == 1'
    assert_contains "$(in_lab sharp_cmd doctor || true)" 'sharp_cmd drain n2/mlx5_1'
    in_lab sh -c "$(jq -r '.refused[0].drain' report)"
    status_is '.reported_faults == null'
    in_lab sharp_cmd resume n2/mlx5_1
    trial n2/mlx5_1 'n[1-2]'
    status_is '.reported_faults | length == 2'
    trial good 'n[1-2]'
    status_is '.reported_faults == null'
}

@test "a dead manager's drain stops all grants, and a refused trial says so" {
    trial dead 'n[1-2]'
    says '.verdict == "no_manager" and .alerts == ["all"] and (.runs | length) == 2'
    in_lab sh -c "$(jq -r .drain report)"
    trial good 'n[3-4]'
    run -1 in_lab sharp_cmd trial --logs "logs.$SRANDOM" 'n[3-4]'
    in_lab sharp_cmd resume all
    assert_contains "$output" 'first sharp_cmd resume it'
    says '.verdict == "not_granted" and (.grant_reason | test("whole fabric is drained"))'
}

@test "a user's trial raises a warning, and is not kept" {
    ((EUID == 0)) || skip "only root can act as another user"
    as_nobody test -x "$PROGRAM" || skip "other users cannot reach the source"
    mkdir -m 1777 open
    run -1 as_nobody env SITE=dead sharp_cmd trial --program "$PROGRAM" --logs /run/sharp-lab/open/logs 'n[3-4]'
    assert_contains "$output" 'Told sharp_am'
    status_is '.reported_faults[0].trial == false and .last_trial.hosts != "n[3-4]"'
}

@test "it works in mode observe, and survives a forced run that hangs" {
    in_lab sharp_cmd mode observe
    trial shy 'n[1-2]'
    in_lab sharp_cmd mode enforce
    says '.verdict == "pays" and .grant == "none" and .nccl_chooses == "no" and .set != null'
    trial hang 'n[1-2]' --time-limit 15
    says '.verdict == "not_used" and .best_speedup == null and (.runs[2].flaw | test("time limit"))'
}

@test "it works at a site that has neither the plugin nor the daemon" {
    cp etc/plugstack.conf plugstack.kept
    : >etc/plugstack.conf
    sharp_lab kill sharp_am
    trial good 'n[1-2]'
    cat plugstack.kept >etc/plugstack.conf
    sharp_lab start sharp_am
    says '.verdict == "pays" and .grant == "none" and .recorded == false'
}

@test "ranks that run alone, and a missing program, end the trial at once" {
    trial alone 'n[1-2]'
    says '.verdict == "failed" and (.runs | length == 1 and (.[0].flaw | test("MPI=1")))'
    trial good 'n[1-2]' --program /no/such/program
    says '.verdict == "failed" and .recorded == null'
    trial good 'n[1-2],n9'
    grep -q 'only 2 of these 3 nodes' said
}

@test "Ctrl-C gives the nodes back, from a run and from the queue" {
    # interrupt WORD: once the trial has said it.
    interrupt() {
        : >said
        in_lab env SITE=hang sh -c 'echo $$ >pid; exec "$@" 2>said' - \
            sharp_cmd trial --program "$PROGRAM" --logs "logs.$SRANDOM" 'n[1-2]' 3>&- &
        local trial=$!
        wait_for 60 grep -q "$1" said
        in_lab sh -c 'kill -INT "$(cat pid)"'
        wait "$trial" || true
        grep -q 'interrupted' said
    }
    interrupt 'SHARP forced'
    wait_for 30 queue_is_empty
    start_job -w n1
    interrupt 'queued and waiting'
    assert_prints_nothing in_lab squeue --noheader --name=sharp-trial
}
