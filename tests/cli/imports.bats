#!/usr/bin/env bats
# The linter holds the source to its layers. Most tests plant an import that breaks them.
# shellcheck disable=SC2154
load ../helpers/common

# refused FILE HEADER WHY
refused() {
    local tree=$BATS_TEST_TMPDIR/tree
    rm -rf "$tree"
    mkdir -p "$tree/${1%/*}"
    echo "#include \"$2\"" >"$tree/$1"
    run -1 "$SOURCE_DIR/scripts/imports" "$tree"
    assert_contains "$output" "$1:1: $2: $3"
}

@test "the source imports one way" {
    run -0 "$SOURCE_DIR/scripts/imports"
}

# Prints "CALLER CALLEE" for each symbol that one of the objects takes from another.
calls_between() {
    nm -A -P -g "$@" | awk '$3 == "U" { users[$2] = users[$2] " " $1; next }
        { home[$2] = $1 }
        END { for (name in home)
                  for (i = split(users[name], user, " "); i > 0; i--) print user[i], home[name] }'
}

@test "the files of the UFM driver call each other one way" {
    cd "$SOURCE_DIR/am/driver/ufm"
    local sources=(*.c)
    cd "$BUILD_DIR/am/driver/ufm/.libs"
    run -0 calls_between "${sources[@]/%.c/.o}"
    assert_contains "$output" 'ufm.o: schedule.o:'
    tsort <<<"$output"
}

@test "a folder of am/, model/ or soft/ imports neither upwards nor sideways" {
    refused model/alloc/a.c model/policy/policy.h 'model/alloc/ may not import from model/policy/'
    refused model/fabric/a.c model/policy/policy.h 'model/fabric/ may not import from model/policy/'
    refused model/settings.c model/fabric/fabric.h 'model/settings/ may not import from model/fabric/'
    refused am/settings.c am/core/core.h 'am/settings/ may not import from am/core/'
    refused soft/protocol/a.c soft/an/settings.h 'soft/protocol/ may not import from soft/an/'
    refused am/rest/a.c am/server/server.h 'am/rest/ may not import from am/server/'
}

@test "the insides of the core, the allocator and each driver are their own" {
    refused am/server/a.c am/core/private.h 'that is private to am/core/'
    refused model/policy/a.c model/alloc/ledger.h 'that is private to model/alloc/'
    refused am/server/a.c am/driver/ufm/ufm.h 'that is private to am/driver/ufm/'
}

@test "nothing outside am/ imports from it, not even a new folder" {
    refused cmd/a.c am/core/core.h 'cmd/ may not import from am/core/'
    refused cmd/a.c am/settings.h 'cmd/ may not import from am/settings/'
    refused steer/a.c am/core/core.h 'steer/ may not import from am/core/'
    refused model/policy/a.c am/core/core.h 'model/policy/ may not import from am/core/'
    refused model/settings.def am/settings.def 'model/settings/ may not import from am/settings/'
    refused new/a.c am/core/core.h 'new/ may not import from am/core/'
}

@test "each other folder takes only what it is offered" {
    refused am/core/a.c spank/site.h 'am/core/ may not import from spank/'
    refused spank/a.c model/fabric/fabric.h 'spank/ may not import from model/fabric/'
    refused libsharp/a.c soft/an/settings.h 'libsharp/ may not import from soft/an/'
    refused common/a.c model/fabric/fabric.h 'common/ may not import from model/fabric/'
}
