# shellcheck shell=bash disable=SC2016,SC2154
# Runs tests/lab/jobs.table in a lab. Each of the three set-ups must give every row's outcome.
# shellcheck source=tests/helpers/lab.bash
. "$(dirname "${BASH_SOURCE[0]}")/lab.bash"

table_lab_up() {
    lab_up --nodes 14 --set driver=advisory "$@"
    in_lab sharp_cmd tenants barred --entitled no >/dev/null
    in_lab sharp_cmd tenants full --max-jobs 1 >/dev/null
    in_lab sharp_cmd tenants one --max-jobs 1 >/dev/null
    cat >probe <<'END'
#!/bin/sh
echo "RAN ${SHARP_GRANT:--} ${SHARP_GRANT_TYPE:--} nccl=$NCCL_COLLNET_ENABLE hcoll=$HCOLL_ENABLE_SHARP${NCCL_IB_HCA:+ hca=$NCCL_IB_HCA}"
END
    # The script or shell, and a step on each component, must all see the same.
    cat >script <<'END'
#!/bin/sh
./probe
if [ -z "$SLURM_HET_SIZE" ]; then srun ./probe; else srun --het-group=0,1 ./probe; fi
END
    chmod +x probe script
}

batch_has_settled() {
    local states
    states=$(in_lab squeue --noheader --states=all --array --jobs="$1" --Format=State:12,RestartCnt:4) &&
        [[ -n $states ]] && ! grep -qvE '^(COMPLETED|FAILED|CANCELLED|PENDING +1)' <<<"$states"
}

# launch LAUNCHER FIRST_NODE VARIABLES OPTIONS: prints the job's output, and then how it ended.
# A ':' in the options starts a second component.
launch() {
    local -a variables first second=() name=(--job-name="$1" --nodelist="n[$2-$(($2 + 1))]")
    local id ending=ran options=$4
    read -ra variables <<<"$3"
    read -ra first <<<"${options%%:*}"
    [[ $options != *:* ]] || read -ra second <<<": --nodelist=n[$(($2 + 2))-$(($2 + 3))] ${options#*:}"
    case $1 in
    srun) in_lab env "${variables[@]}" srun "${name[@]}" "${first[@]}" ${second:+./probe} "${second[@]}" ./probe || ending=stopped ;;
    salloc) in_lab env "${variables[@]}" salloc "${name[@]}" "${first[@]}" "${second[@]}" ./script || ending=stopped ;;
    sbatch)
        : >batch.out
        if id=$(in_lab env "${variables[@]}" sbatch --parsable --output=batch.out --open-mode=append \
            "${name[@]}" "${first[@]}" "${second[@]}" ./script); then
            wait_for 30 batch_has_settled "$id"
            cat batch.out
            job_is "$id" COMPLETED || [[ $options == *--array* ]] || ending=stopped
            [[ $(job_field "$id" State) != *PENDING* ]] || { ending=deferred && in_lab scancel "$id"; }
            [[ $ending != stopped || $(job_field "$id" State) == *FAILED* ]] || ending=ran
        else
            ending=stopped
        fi
        ;;
    esac
    echo "END $ending"
}

# What a launch came to, in the table's words.
outcome_of() {
    local seen
    seen=$(sed -n 's/^RAN //p' "$1" | sort -u | paste -sd+ | sed 's/+/ + /g')
    if grep -qx 'END ran' "$1"; then echo "$seen"; else echo "$(sed -n 's/^END //p' "$1")${seen:+ after $seen}"; fi
}

only_the_holder_is_left() {
    [[ $(in_lab squeue --noheader --format=%i | xargs) == "$HOLDER" ]]
}

# check_row LAUNCHERS VARIABLES OPTIONS OUTCOME LINE
check_row() {
    local launcher expected node=1 result=0 pids=()
    local -a launchers=(srun salloc sbatch)
    [[ $1 == all ]] || read -ra launchers <<<"$1"
    for launcher in "${launchers[@]}"; do
        launch "$launcher" $node "$2" "$3" >"$launcher.result" 2>&1 </dev/null 3>&- &
        pids+=($!) node=$((node + 4))
    done
    wait "${pids[@]}"
    for launcher in "${launchers[@]}"; do
        expected=$4
        [[ $expected != deferred || $launcher == sbatch ]] || expected=stopped
        if [[ $(outcome_of "$launcher.result") != "$expected" ]] ||
            { [[ $5 == - ]] && grep -q '^sharp:' "$launcher.result"; } ||
            { [[ $5 != - ]] && ! grep -qF -- "$5" "$launcher.result"; }; then
            fail "$2 $launcher $3: expected \"$expected\" and \"$5\", got:" "$(<"$launcher.result")" || result=1
        fi
    done
    return $result
}

# check_rows STATE: the rows under that heading of the table.
check_rows() {
    local launchers variables options outcome line rows=0 result=0
    cd "$SHARP_LAB_DIR" || return
    while IFS='|' read -r launchers variables options outcome line; do
        check_row "$launchers" "$variables" "$options" "$outcome" "$line" || result=1
        wait_for 30 only_the_holder_is_left || fail "after $variables $options" || return
        rows=$((rows + 1))
    done < <(awk -v heading="[$1]" '/^\[/ { inside = $0 == heading; next } inside && /^[a-z]/' \
        "$SOURCE_DIR/tests/lab/jobs.table" | sed -E 's/ *\| */|/g')
    ((rows > 0)) && return $result
}

check_enforced_rows() {
    HOLDER=$(start_job --sharp --account=full --nodelist='n[13-14]')
    check_rows "$1" || return
    wait_for 10 holders_are "$HOLDER"
    end_all_jobs
    assert_never_prints 'Slurm no longer runs it' in_lab sharp_cmd history --last 1000
}

check_observed_rows() {
    local result=0
    HOLDER=''
    in_lab sharp_cmd mode observe
    check_rows observe || result=1
    in_lab sharp_cmd mode enforce
    return $result
}

check_outage_rows() {
    local result=0
    HOLDER=''
    sharp_lab kill sharp_am
    check_rows outage || result=1
    sharp_lab start sharp_am
    wait_for 10 pool_is_full && return $result
}
