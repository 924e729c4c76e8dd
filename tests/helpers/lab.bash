# shellcheck shell=bash disable=SC2154
# For bats files that use a lab. Their teardown or teardown_file must call lab_down.
# shellcheck source=tests/helpers/common.bash
. "$(dirname "${BASH_SOURCE[0]}")/common.bash"

# Tests list a job's SHARP_ variables, so those that steer the other tests must not reach it.
unset SHARP_ROOTS SHARP_CHROOT SHARP_DISTRIBUTION_DIR SHARP_SCREENSHOTS SHARP_TEST_SEED SHARP_TEST_ROUNDS

# lab_up [OPTION]...: from setup_file it serves the whole file, else one test.
lab_up() {
    export SHARP_LAB_DIR=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/lab
    sharp_lab up "$@"
    cd "$SHARP_LAB_DIR" || return
}

# Ends the lab, and fails if a node was drained or a sanitizer spoke.
lab_down() {
    local result=0
    [[ -n ${SHARP_LAB_DIR-} && -d $SHARP_LAB_DIR/log ]] || return 0
    if [[ -n ${BATS_TEST_NAME-} && -z ${BATS_TEST_COMPLETED-} ]]; then
        tail -n 15 "$SHARP_LAB_DIR"/log/{sharp_am.out,sharp_slurm.log,slurmctld.log} || true
    fi
    sharp_lab down || result=1
    logs_lack 'drain_nodes|state set to DRAIN' "$SHARP_LAB_DIR"/log/slurmctld*.log || result=1
    logs_lack "$SANITIZER_REPORT" "$SHARP_LAB_DIR"/log/* || result=1
    return $result
}

in_lab() { sharp_lab run -- env -u SHARP_LAB_DIR -u SHARP_TEST_DATA timeout -k 2 "${LAB_TIMEOUT:-60}" "$@"; }

# Runs the command as a user who is neither root nor SlurmUser.
as_nobody() { in_lab setpriv --reuid=65534 --regid=65534 --clear-groups env -C /tmp HOME=/tmp "$@"; }

# as_user USER COMMAND...: one of the lab's --users, in that user's home.
as_user() {
    sharp_lab run --user "$1" -- env -u SHARP_LAB_DIR -u SHARP_TEST_DATA timeout -k 2 "${LAB_TIMEOUT:-60}" "${@:2}"
}

# slurm_is_at_least YY.MM
slurm_is_at_least() { printf '%s\n' "$1" "$(PATH=$PATH:/usr/sbin slurmd -V | cut -d' ' -f2)" | sort -CV; }
need_slurm() { slurm_is_at_least "$1" || skip "it needs Slurm $1 or later: see tests/long/slurm"; }

has_steering() { [[ -e $(dirname "$(command -v sharp_lab)")/../lib/slurm-sharp/steer/select_cons_tres.so ]]; }
need_steering() { has_steering || skip "the scheduler plugin is not built, since Slurm's source was not to be had"; }

need_other_user() {
    ((EUID == 0)) || skip "only root can run jobs as another user"
    setpriv --reuid=65534 --regid=65534 --clear-groups test -x "$(command -v sharp_cmd)" ||
        skip "other users cannot reach the installed programs"
}

holders() { in_lab sharp_cmd jobs --json | jq -r '[.jobs[].job] | join(" ")'; }
# A daemon that does not answer has not said that nobody holds anything.
holders_are() {
    local listing
    listing=$(in_lab sharp_cmd jobs --json) &&
        [[ $(jq -r '[.jobs[].job] | join(" ")' <<<"$listing") == "$1" ]]
}
job_json() { in_lab sharp_cmd jobs --json | jq -c --arg id "$1" '.jobs[] | select(.job == $id)'; }
is_granted() { [[ $(job_json "$1" | jq -r .status) == granted ]]; }
pool_is_full() { in_lab sharp_cmd status --json | json_is .ledger_empty; }

job_field() { in_lab squeue --noheader --states=all --jobs="$1" --Format="$2:1000" | sed 's/ *$//'; }
job_is() { [[ $(job_field "$1" State) == "$2" ]]; }
queue_is_empty() {
    local queue
    queue=$(in_lab squeue --noheader) && [[ -z $queue ]]
}

submit() { in_lab sbatch --parsable --output="$SHARP_LAB_DIR/job-%j.out" --open-mode=append "$@"; }
job_output() { cat "$SHARP_LAB_DIR/job-$1.out" 2>/dev/null; }
job_said() { [[ $(job_output "$1") == *"$2"* ]]; }

# start_job SBATCH_OPTION...: a job that runs until it is ended. Prints its id once it runs.
start_job() {
    local id
    # shellcheck disable=SC2016
    id=$(submit "$@" --wrap 'echo "started $SHARP_GRANT $SHARP_GRANT_KEY"; exec sleep 600') &&
        wait_for 30 job_said "$id" started && echo "$id"
}

end_all_jobs() {
    in_lab squeue --noheader --format=%i | xargs -r sharp_lab run -- scancel --quiet
    wait_for 30 queue_is_empty || return
    wait_for 15 pool_is_full
}

# One line to the daemon's Unix socket, and its reply without heartbeats. The connection stays open
# until then, since a reserve is undone if its caller leaves.
wire() {
    in_lab env REQUEST="$1" socat UNIX-CONNECT:/run/sharp-lab/sharp_am.sock \
        SYSTEM:'printenv REQUEST; grep -m1 -v working >&2' 2>&1
}

# shellcheck disable=SC2016
is_waiting() { in_lab sharp_cmd jobs --json | json_is 'any(.waiting[]?; .job == $id)' --arg id "$1"; }
# events JOB: the kinds of its events, oldest first.
events() { in_lab sharp_cmd history --json --job "$1" | jq -r '[.events[].event] | reverse | join(" ")'; }
events_are() { [[ $(events "$1") == "$2" ]]; }

comment_has() { [[ $(job_field "$1" admin_comment) == *"$2"* ]]; }
has_restarts() { [[ $(job_field "$1" RestartCnt) == "$2" ]]; }

# Slurm holds a requeued job back for two minutes. Within the second of its requeue, its nodes would
# take the new credential for the revoked one.
release_requeued() {
    wait_for 30 job_is "$1" PENDING
    in_lab scontrol update jobid="$1" starttime=now+1seconds
}
