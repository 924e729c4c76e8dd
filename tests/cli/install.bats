#!/usr/bin/env bats
# What is installed and distributed. tests/long/distribution builds from the tarball.
# shellcheck disable=SC2154
load ../helpers/common

setup() {
    PREFIX=$BUILD_DIR/prefix
    cd "$BATS_TEST_TMPDIR" || return
}

exports() { nm -D --defined-only "$1" | awk '{ print $3 }'; }

@test "the plugin exports only its entry points and identity, and links no libslurm" {
    local plugin=("$PREFIX"/lib/slurm-sharp/slurm-*/spank_sharp.so)
    assert_equal "$(exports "${plugin[0]}" | grep -v '^slurm_spank_' | sort | xargs)" \
        'plugin_name plugin_type plugin_version spank_plugin_version'
    assert_never_prints 'libslurm.so' readelf -d "${plugin[0]}"
}

@test "libsharp exports only versioned symbols of its own, and needs no MUNGE" {
    run -0 exports "$PREFIX/lib/libslurm-sharp.so"
    assert_contains "$output" @@SLURM_SHARP_
    assert_no_match -vE '^(sharp_[a-z_]+@@)?SLURM_SHARP_' <<<"$output"
    assert_never_prints libmunge readelf -d "$PREFIX/lib/libslurm-sharp.so"
}

@test "a program builds against libsharp through pkg-config" {
    cat >main.c <<'END'
#include <slurm-sharp/sharp.h>
#include <stdio.h>
int main(void)
{
    struct sharp_grant *grant;
    struct sharp_error error;
    return sharp_grant_open(NULL, &grant, &error) != SHARP_ERR_NO_GRANT || puts(error.message) < 0;
}
END
    # shellcheck disable=SC2046
    cc -std=c99 -pedantic -Wall -Werror main.c $(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs slurm-sharp)
    LD_LIBRARY_PATH=$PREFIX/lib run -0 ./a.out
    assert_contains "$output" 'SHARP_GRANT is not set'
}

@test "programs are hardened, and answer --help and --version" {
    local program
    for program in "$PREFIX"/{bin,sbin}/*; do
        assert_contains "$("$program" --help)" Usage
        assert_contains "$("$program" --version)" '(slurm-sharp)'
        [[ $program == *sharp_lab ]] || assert_contains "$(readelf -d "$program")" BIND_NOW
    done
}

@test "the tarball has every file of the project" {
    git -C "$SOURCE_DIR" rev-parse HEAD &>/dev/null || skip "this is no git checkout"
    make -s -C "$BUILD_DIR" distdir distdir="$PWD/dist"
    assert_equal "$(git -C "$SOURCE_DIR" ls-files | grep -vE '^(\.gitignore|\.ci/)' |
        while read -r file; do [[ -e dist/$file ]] || echo "$file"; done)" ''
}
