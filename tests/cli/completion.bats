#!/usr/bin/env bats
# Bash completion, as it is installed.
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    touch 'my fabric.txt'
    mkdir my-lab
}

# offers WORD...: what Tab offers for the last word. Bash makes a word of each '='.
offers() {
    # shellcheck disable=SC2016
    bash -c '. "$0/$1" && read -ra spec < <(complete -p "$1") || exit
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "${spec[2]}" "$1" && printf "%s\n" "${COMPREPLY[@]}" | LC_ALL=C sort | paste -sd,' \
        "$BUILD_DIR/prefix/share/bash-completion/completions" "$@" 2>&1
}

@test "every program that people type completes its options" {
    local program
    for program in "$BUILD_DIR"/prefix/{bin,sbin}/*; do
        [[ $program == *sharp_hook ]] || assert_contains "$(offers "${program##*/}" --he)" --help
    done
}

@test "verbs" {
    assert_equal "$(offers sharp_cmd ten)" tenants
    assert_equal "$(offers sharp_lab k)" kill
    assert_equal "$(offers sharp_slurm ep)" epilog
    assert_equal "$(offers sharp_cmd --v)" --version
}

@test "every option of every verb of sharp_cmd, and no other" {
    local verb
    for verb in $(offers sharp_cmd '' | tr , ' '); do
        assert_equal "$(offers sharp_cmd "$verb" --)" \
            "$(sharp_cmd "$verb" --help | grep -oE '^  --[a-z0-9_-]+' | cut -c3- | LC_ALL=C sort -u | paste -sd,)"
    done
}

@test "settings, and the values that they take" {
    assert_equal "$(offers sharp_am --tenant_max_j)" --tenant_max_jobs
    assert_equal "$(offers sharp_am --driver '')" advisory,soft,ufm
    assert_equal "$(offers sharp_am --mode = o)" observe,off
    assert_equal "$(offers sharp_am --dynamic_tree_allocation =)" FALSE,TRUE
    assert_equal "$(offers sharp_cmd plan --set tree_h)" tree_height_slack=
    assert_equal "$(offers sharp_cmd plan --set assume_aggregation_nodes = '')" quantum,quantum2
    assert_equal "$(offers sharp_lab up --site user_qkey = y)" yes
}

@test "sharp_cmd --set offers no key that only the daemon takes" {
    assert_prints_nothing offers sharp_cmd plan --set rest_
    assert_equal "$(offers sharp_lab up --set rest_po)" rest_port=
}

@test "files, directories and operands" {
    assert_equal "$(offers sharp_cmd fabric --topology my)" 'my fabric.txt,my-lab'
    assert_equal "$(offers sharp_am -O 'my ')" 'my fabric.txt'
    assert_equal "$(offers sharp_am --topology_file 'my ')" 'my fabric.txt'
    assert_equal "$(offers sharp_slurm watch --conf 'my ')" 'my fabric.txt'
    assert_equal "$(offers sharp_lab up --dir my)" my-lab
    assert_equal "$(offers sharp_cmd replay --json 'my ')" 'my fabric.txt'
    assert_equal "$(offers sharp_cmd mode o)" observe,off
    assert_equal "$(offers sharp_cmd generate s)" superpod
    assert_equal "$(offers sharp_cmd why --sharp req)" required
    assert_equal "$(offers sharp_cmd doctor --stage p)" pilot,plugin
    assert_equal "$(offers sharp_cmd doctor --stage s)" steer
    assert_equal "$(offers sharp_cmd setup --stage '')" enforce,observe,steer
    assert_equal "$(offers sharp_am --move-state '')" etcd,sqlite
}

@test "every word of --sharp" {
    assert_equal "$(offers sharp_cmd why --sharp '' | tr -d = | tr , '\n' | sort -u)" \
        "$(sed -n '/^#define VALID_WORDS/,/[^\\]$/p' "$SOURCE_DIR/common/words.c" | sed 1d |
            grep -oE '[" ][a-z]+' | cut -c2- | grep -vxE 'and|or' | sort -u)"
}

@test "a number or an unknown verb gets nothing, and no message" {
    assert_prints_nothing offers sharp_cmd history --last ''
    assert_prints_nothing offers sharp_cmd nonsense --
}
