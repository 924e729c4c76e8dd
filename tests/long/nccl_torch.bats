#!/usr/bin/env bats
# Real NCCL makes communicators in the order in which PyTorch asks for them, with and without the
# recipes of docs/users.md. The orders are those of PyTorch 2.13, on its fake process group.
# shellcheck disable=SC2154
load ../helpers/nccl

OFF=setenv=NCCL_COLLNET_ENABLE=0
ON=setenv=NCCL_COLLNET_ENABLE=1

setup_file() { nccl_lab_up --an-set strict=yes; }
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

# mesh WORDS STEP...: runs on four nodes of two ranks.
mesh() { run -0 train --label --sharp="required,$1" -N4 --ntasks-per-node=2 -- "${@:2}"; }

# steps_that_said TEXT: prints STEP:RANKS for each step during which some ranks logged TEXT.
steps_that_said() {
    awk -v text="$1" '$2 == "train:" && $3 == "step" { step[$1] = $4 }
                      index($0, text) && !seen[$1, step[$1]]++ { ranks[step[$1]]++ }
                      END { for (name in ranks) print name ":" ranks[name] }' <<<"$output" | sort | xargs
}
joined() { steps_that_said 'stand-in: joined'; }
refused() { steps_that_said 'stand-in: no group'; }

only_these_have_sharp() {
    assert_equal "$(joined)" "$1:8"
    assert_prints_nothing refused
}

@test "DDP and FSDP over all ranks: the world has the trees" {
    mesh sat world
    only_these_have_sharp world
}

@test "no recipe, no device_id: after a barrier on the world, the group that reduces is refused" {
    mesh sat world node rail
    assert_equal "$(joined)" world:8
    assert_equal "$(refused)" rail:8
}

@test "no recipe, device_id: the group that reduces does not even try" {
    need_nccl 2.22
    mesh sat world eager rail node
    only_these_have_sharp world
}

@test "first recipe, dp x tp and HSDP: the group that reduces has the trees" {
    mesh sat rail "$OFF" node world
    only_these_have_sharp rail
}

@test "first recipe, pp x dp: each stage has its own trees" {
    mesh groups=2 block=2 "$OFF" across=2 world
    only_these_have_sharp block
}

@test "first recipe, dp x pp and HSDP with a shard of two nodes: the groups are cyclic" {
    mesh groups=2:cyclic across=2 "$OFF" block=2 world
    only_these_have_sharp across
}

@test "second recipe, dp x tp and HSDP: the split group has the trees" {
    need_nccl 2.18
    mesh sat "$OFF" world "$ON" eager rail "$OFF" node
    only_these_have_sharp rail
}

@test "second recipe, pp x dp: each stage has its own trees" {
    need_nccl 2.18
    mesh groups=2 "$OFF" world eager across=2 "$ON" block=2 "$OFF"
    only_these_have_sharp block
}

@test "second recipe, dp x pp: the groups are cyclic" {
    need_nccl 2.18
    mesh groups=2:cyclic "$OFF" world "$ON" eager across=2 "$OFF" block=2
    only_these_have_sharp across
}

@test "NCCL sends a split group's sum to SHARP with the second recipe, and not without it" {
    need_nccl 2.22
    mesh sat "$OFF" world "$ON" eager rail "$OFF" sum=26214400
    assert_contains "$output" 'Algo COLLNET'
    mesh sat world eager rail sum=26214400
    assert_contains "$output" 'Bytes -> Algo'
    assert_lacks "$output" 'Algo COLLNET'
}
