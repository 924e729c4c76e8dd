# shellcheck shell=bash disable=SC2034,SC2154
# For the files that tests/long/distribution runs. It sets WORK and BASE_ROOT.
load ../helpers/common

TARBALL=$(echo "$WORK"/slurm-sharp-*.tar.gz)
SELENE=${SHARP_TEST_DATA:+$SHARP_TEST_DATA/fabrics/selene-compute.ibnetdiscover}
# A release that Slurm never had, later than the one that is installed.
SLURM_RELEASE=$(slurmd -V | grep -oE '[0-9]+\.[0-9]+' | head -n 1)
OTHER_RELEASE=${SLURM_RELEASE%.*}.12

# logged NAME COMMAND...
logged() {
    "${@:2}" >>"$WORK/$1.log" 2>&1 || fail "failed: ${*:2}" "$(tail -n 30 "$WORK/$1.log")"
}

# other_slurm DIRECTORY: the installed Slurm's headers and library, relabelled as OTHER_RELEASE.
other_slurm() {
    mkdir -p "$1"/{include,lib}
    cp -r /usr/include/slurm "$1/include/"
    cp -P /usr/lib/*/libslurm.so* "$1/lib/"
    sed -i -E 's/^(#define SLURM_VERSION_NUMBER 0x..)../\10c/' "$1/include/slurm/slurm_version.h"
}

# lab_job FABRIC COMMAND...: the main job in a lab, on Selene's fabric if that file is at hand.
# COMMAND is sharp_lab with what must come before it, and FABRIC is Selene's as COMMAND sees it.
lab_job() {
    local options=(--nodes 4) trees=2 lab=("${@:2}") prefix=${*: -1} output jobs_left='' status=0
    prefix=${prefix##*/} prefix=${prefix%sharp_lab}
    [[ ! -f $SELENE ]] || options=(--topology "$1" --hosts 'luna-[0001-0002,0021,0300]') trees=8
    "${lab[@]}" up "${options[@]}" 3>&-
    output=$("${lab[@]}" run -- srun --sharp=required -N4 "${prefix}sharp_hello" 2>&1) || status=$?
    wait_for 20 holds_nothing "${lab[@]}" run -- "${prefix}sharp_cmd" || jobs_left=yes
    "${lab[@]}" down
    assert_status 0
    assert_contains "$output" 'Test Passed.'
    assert_contains "$output" " $trees streaming trees"
    assert_equal "$jobs_left" ''
}

holds_nothing() {
    [[ $("$@" jobs --json) == '{"jobs":[]}' ]]
}
