#!/usr/bin/env bats
# driver ufm under real Slurm, with the stand-in for UFM inside the lab.
# shellcheck disable=SC2016
load ../helpers/lab
load ../helpers/ufm

setup_file() {
    export BESIDE=$BATS_FILE_TMPDIR
    cd "$BESIDE" || return
    sharp_cmd generate fat-tree --hosts 4 --rails 2 >fabric
    ufm_prepare fabric
    lab_up --topology fabric --hosts 'n[1-4]' --set driver=ufm --set ufm_url=http://127.0.0.1:8080 \
        --set "ufm_token_file=$BESIDE/token"
    sharp_lab run -- sh -c '"$@" </dev/null >/dev/null 2>&1 3>&- &' - "$BUILD_DIR/bin/ufm_standin" "$BESIDE/ufm" 8080
    wait_for 10 test -s "$BESIDE/ufm/port"
}

setup() {
    cd "$BESIDE" || return
    : >ufm/requests
}
teardown() { rm -f ufm/{GET,POST} && end_all_jobs && wait_for 10 ufm_is_empty; }
teardown_file() { lab_down; }

@test "jobs on the same nodes, one after another, each run within a reservation" {
    for _ in 1 2 3; do
        run -0 --separate-stderr in_lab srun --sharp=required -w 'n[1-4]' sh -c \
            'jq -r ".reservations | keys[]" ufm/state.json | grep -c "_$SHARP_GRANT_ID\$"'
        assert_equal "$(xargs <<<"$output")" '1 1 1 1'
    done
    wait_for 10 ufm_is_empty
    assert_equal "$(jq -s '[.[].body.app_id // empty] | unique | length' ufm/requests)" 3
}

@test "when UFM fails, a preferred job runs without SHARP and a required one does not run" {
    echo 'status 500' >ufm/POST
    run -0 in_lab srun --sharp -N2 printenv SHARP_GRANT
    assert_contains "$output" denied
    run ! in_lab srun --sharp=required -N2 touch ran
    assert_contains "$output" 'driver_error: UFM answered HTTP 500'
    [[ ! -e ran ]]
}

@test "a second job on shared nodes is refused before UFM is called, and one that did not ask calls nothing" {
    start_job --sharp=hcas=mlx5_0 -w 'n[1-2]'
    run -0 in_lab srun --sharp=hcas=mlx5_1 -w 'n[1-2]' printenv SHARP_GRANT_REASON
    assert_contains "$output" 'hca_limit: n1 serves job '
    run -0 in_lab srun -w 'n[3-4]' true
    ufm_changes_are POST
}

# restore_state [BACKUP]
restore_state() {
    sharp_lab kill sharp_am
    in_lab find "$SHARP_LAB_DIR/state/sharp_am" -mindepth 1 -delete
    [[ -z ${1-} ]] || in_lab cp "$1" "$SHARP_LAB_DIR/state/sharp_am/state.db"
    sharp_lab start sharp_am
}

@test "after a restore, and with no state, a running job keeps its adapters and its reservation" {
    local ended id backup
    ended=$(start_job --sharp=required -w 'n[2-3]')
    in_lab sharp_cmd backup "$BESIDE/copy"
    in_lab scancel "$ended"
    wait_for 15 ufm_is_empty
    id=$(start_job --sharp=required -w 'n[1-2]')
    : >ufm/requests
    for backup in "$BESIDE/copy" ''; do
        restore_state "$backup"
        run -1 in_lab srun --sharp=required -w 'n[1-2]' true
        assert_contains "$output" "serves job $id"
        holders_are "$id"
    done
    assert_equal "$(grep -E 'POST|DELETE' ufm/requests | grep -vc "_lab-$ended-")" 0
}

@test "it keeps them too if UFM answers only after the watcher has called" {
    local id
    id=$(start_job --sharp=required -w 'n[1-2]')
    echo 'status 503' >ufm/GET
    : >ufm/requests
    restore_state
    wait_for 20 grep -q 'cannot be relearned until ufm answers' "$SHARP_LAB_DIR/log/sharp_slurm.log"
    rm ufm/GET
    wait_for 60 holders_are "$id"
    run -1 in_lab srun --sharp=required -w 'n[1-2]' true
    assert_contains "$output" "serves job $id"
    comment_has "$id" 'sharp={granted'
    assert_no_match -E 'POST|DELETE' ufm/requests
}
