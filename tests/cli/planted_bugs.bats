#!/usr/bin/env bats
# The simulation is worth something only if it catches bugs, so these plant some in the core.
# shellcheck disable=SC2154
load ../helpers/common

# plant FILE SED_SCRIPT WHAT_THE_SIMULATION_MUST_SAY
plant() {
    local copy=$BATS_TEST_TMPDIR/planted
    sed -Ez "$2" "$SOURCE_DIR/am/core/$1" >"$copy.c"
    ! cmp -s "$SOURCE_DIR/am/core/$1" "$copy.c" || fail "the bug no longer fits $1"
    make -s -C "$BUILD_DIR" planted PLANTED="$copy"
    run -1 "$copy.run"
    assert_contains "$output" "$3"
}

@test "a late reserve is let in" {
    plant reserve.c 's/facts->stamp <= job->released_stamp/false/' 'is granted after its release'
}

@test "a late release hits the requeued run" {
    plant job.c 's/!is_of_earlier_run && job_ran_before\(job, stamp\)/(is_of_earlier_run || true)/' 'has ended, but runs'
}

@test "a grant is answered although its write failed" {
    plant grant.c 's/if \(failure && \(grant->state == GRANT_PENDING \|\| grant->state == GRANT_CONFIRMING\)\)/if (failure \&\& grant->state == GRANT_PENDING)/' \
        'has lost the grant'
}

@test "a failed write is not tried again" {
    plant journal.c 's/if \(failure\)\s+enqueue\(journal, record\);//' 'invariant broken'
}

@test "a failed install is not undone" {
    plant grant.c 's/(GRANT_CONFIRMING\);\s+else\s+)wind_down/\1give_back/' 'left in the driver'
}

@test "a failed removal is not tried again" {
    plant grant.c 's/if \(!failure\) \{/if (true) {/' 'left in the driver'
}

@test "grants that a crash left unfinished are kept" {
    plant core.c 's/grant_end\(grant, NULL\);//' 'still held'
}

@test "a job is refused for one whose trees are on their way back" {
    plant reserve.c 's/if \(run_awaits_removals\(job\) \|\| /if (/' 'which has ended'
}

@test "a reserve outlives its deadline" {
    plant waiter.c 's/\+ waiter->timeout_ms/+ 2 * waiter->timeout_ms/' 'no answer by its deadline'
}

@test "a requeued job is taken for late after the clock was put back" {
    plant reserve.c 's/(static bool is_late[^{]*\{)/\1 return facts->stamp <= job->released_stamp;/' \
        'is told that it has ended'
}

@test "a refusal is given although its holder ended during the search" {
    plant search.c 's/if \(was_outrun\(search\)\)/if (was_outrun(search) \&\& false)/' 'which holds nothing'
}

@test "a new job is let in before Slurm has agreed" {
    plant reserve.c 's/options.can_relearn &&/false \&\&/' 'is yet to be relearned'
}
