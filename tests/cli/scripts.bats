#!/usr/bin/env bats
# scripts/build and scripts/test, on a project of one unit test. As ours, it builds that test only if
# configure found a package, which "scripts/deps test" installs.
# shellcheck disable=SC2016,SC2154
load ../helpers/common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    mkdir -p scripts tests/{cli,lab} packages include
    cp "$SOURCE_DIR"/scripts/{build,test} scripts
    cat >scripts/deps <<'END'
#!/bin/sh
[ -e offline ] || printf 'Name: f\nDescription: f\nVersion: 1\n' >packages/framework.pc
END
    # It answers for dpkg-query, so that this machine's own packages play no part.
    printf '#!/bin/sh\necho "installed library $(cat "$PROJECT/version")"\n' >scripts/dpkg-query
    chmod +x scripts/*
    echo 1 >version
    cat >configure.ac <<'END'
AC_INIT([small], [1])
AM_INIT_AUTOMAKE([foreign subdir-objects])
AC_PROG_CC
PKG_CHECK_MODULES([F], [framework], [found=yes], [found=no])
AM_CONDITIONAL([FOUND], [test $found = yes])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
    printf '%s\n' 'if FOUND' 'check_PROGRAMS = bin/unit' 'bin_unit_SOURCES = unit.c' \
        'TESTS = bin/unit' endif >Makefile.am
    printf '%s\n' '#include <stdio.h>' '#include "include/library.h"' \
        'int main(void) { puts("[       OK ] one"); return STATUS; }' >unit.c
    echo '#define STATUS 0' >include/library.h
    export PROJECT=$PWD
}

setup() { cd "$PROJECT" || return; }

in_project() {
    env -i PATH="$PROJECT/scripts:${PATH#"$BATS_LIBEXEC:"}" HOME="$HOME" PROJECT="$PROJECT" \
        PKG_CONFIG_LIBDIR="$PROJECT/packages" "$@" 3>&-
}

@test "unit tests that were not built are a failure, and are built once their package is there" {
    rm -f packages/*
    touch offline
    in_project scripts/build
    run -1 in_project scripts/test unit
    assert_contains "$output" 'not ok unit in build ran no test'
    rm offline
    run -0 in_project scripts/test unit
    assert_equal "${lines[-1]}" '1 passed, 0 failed, 0 skipped'
}

@test "with nothing changed it does not configure again, and an upgrade rebuilds whatever its files' times" {
    in_project scripts/test unit
    in_project scripts/build
    assert_never_prints 'checking for' cat build/build.log
    echo '#define STATUS 1' >include/library.h
    touch -d 2001-01-01 include/library.h
    echo 2 >version
    run -1 in_project scripts/test unit
    assert_contains "$output" 'not ok make check'
}

@test "a file with no test fails, and so does a part in which every test is skipped" {
    printf '@%s a { skip why; }\n' test >tests/cli/skips.bats
    run -1 in_project scripts/test cli
    assert_contains "$output" 'not ok cli in build ran no test'
    printf '@%s b { true; }\n' test >tests/cli/passes.bats
    run -0 in_project scripts/test cli
    assert_equal "${lines[-1]}" '1 passed, 0 failed, 1 skipped'
    : >tests/cli/empty.bats
    run -1 in_project scripts/test cli
    assert_contains "$output" 'not ok tests/cli/empty.bats has no test'
}

@test "a file that fails beside others runs once more and is named, and one that fails twice fails" {
    rm -f tests/cli/*.bats
    for name in a b c; do printf '@%s %s { true; }\n' test $name >tests/cli/$name.bats; done
    printf '@%s flaky { [ -e seen ] || ! touch seen; }\n' test >tests/cli/d.bats
    run -0 in_project scripts/test cli
    assert_contains "${lines[-2]}" 'failed under load, and was run again: tests/cli/d.bats 1 flaky'
    assert_equal "${lines[-1]}" '4 passed, 0 failed, 0 skipped; 1 had a second run'
    printf '@%s broken { false; }\n' test >tests/cli/d.bats
    run -1 in_project scripts/test cli
    assert_equal "${lines[-1]}" '3 passed, 1 failed, 0 skipped; 1 had a second run'
}
