#!/usr/bin/env bats
# Building from the tarball and from a clone. Only the first build is optimised.
load common

setup() {
    export MAKEFLAGS SHARP_LAB_DIR=$BATS_TEST_TMPDIR/lab
    MAKEFLAGS=-j$(nproc)
    PREFIX=$WORK/prefix-$BATS_TEST_NUMBER
    LOG=source-$BATS_TEST_NUMBER
    mkdir "$PREFIX" "$WORK/$LOG"
    cd "$WORK/$LOG" || return
}

unpack() {
    mkdir source
    tar -C source --strip-components=1 -xf "$TARBALL"
}

clone() {
    git clone --quiet "file://$SOURCE_DIR" source
    logged "$LOG" autoreconf -fi source
}

# read_only_but DIRECTORY COMMAND...
read_only_but() {
    # shellcheck disable=SC2016
    unshare --mount bash -ec '
        findmnt --raw --noheadings --output TARGET | grep -vE "^/(proc|sys|dev)(/|$)" |
            xargs -I{} mount -o remount,bind,ro {}
        mount --bind "$0" "$0"
        mount -o remount,bind,rw "$0"
        exec "$@"' "$@"
}

# libtool links programs again as it installs them, in the build tree, which this deletes.
install_only_under_prefix() {
    make -s install DESTDIR="$PWD/staged" >/dev/null 2>&1
    assert_prints_nothing find staged ! -type d ! -path "staged$PREFIX/*"
    mkdir "$PREFIX/build"
    # shellcheck disable=SC2016
    logged "$LOG" read_only_but "$PREFIX" bash -ec '
        if touch /var/tmp/writable 2>/dev/null; then exit 1; fi
        cp -a "$1/." "$0/build"
        mount --bind "$0/build" "$1"
        TMPDIR=$1 make -C "$2" install' "$PREFIX" "$WORK/$LOG" "$PWD"
    cd "$WORK" && rm -r "$PREFIX/build" "${WORK:?}/$LOG"
}

# Runs the job with this checkout hidden too.
job_without_source() {
    [[ ! -f $SELENE ]] || cp "$SELENE" "$WORK/selene"
    # shellcheck disable=SC2016
    lab_job "$WORK/selene" unshare --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' \
        "$SOURCE_DIR" "$1"
}

assert_checks_passed() {
    grep -E '^# PASS: +[1-9]' "$WORK/$LOG.log"
}

@test "tarball, in tree, without scdoc: make check, make install, pages and the main job" {
    unpack
    cd source
    logged "$LOG" ./configure --prefix="$PREFIX" ac_cv_prog_SCDOC=
    logged "$LOG" make
    logged "$LOG" make check
    assert_checks_passed
    assert_no_match 'warning:' "$WORK/$LOG.log"
    install_only_under_prefix
    grep -q tenant_max_jobs "$PREFIX/share/man/man5/sharp_am.cfg.5"
    job_without_source "$PREFIX/bin/sharp_lab"
}

@test "clone, out of tree, with --program-prefix: make check, make install and the main job" {
    clone
    mkdir build
    cd build
    logged "$LOG" ../source/configure --prefix="$PREFIX" --program-prefix=our- CFLAGS=-O0
    logged "$LOG" make
    logged "$LOG" make check
    assert_checks_passed
    assert_prints_nothing git -C ../source status --porcelain
    install_only_under_prefix
    assert_prints_nothing find "$PREFIX"/{bin,sbin,share/man,share/bash-completion} ! -type d ! -name 'our-*'
    commands=$(grep -h ^Exec "$PREFIX"/lib/systemd/system/*.service)
    assert_no_match /sbin/sharp_ <<<"$commands"
    job_without_source "$PREFIX/bin/our-sharp_lab"
}

@test "make distcheck, out of tree" {
    clone
    logged "$LOG" source/configure
    logged "$LOG" make distcheck DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0
    assert_checks_passed
}

@test "make distcheck, in tree and --without-slurm, makes the same tarball" {
    clone
    cd source
    logged "$LOG" ./configure --without-slurm
    logged "$LOG" make distcheck DISTCHECK_CONFIGURE_FLAGS='--without-slurm CFLAGS=-O0'
    assert_checks_passed
    assert_prints_nothing git status --porcelain
    made=$(tar -tf slurm-sharp-*.tar.gz)
    diff <(sort <<<"$made") <(tar -tf "$TARBALL" | sort)
}

@test "clone with no Slurm headers and no scdoc: --without-slurm builds the rest" {
    clone
    mkdir empty
    # shellcheck disable=SC2016
    local hidden=(unshare --mount sh -c 'mount --bind empty /usr/include/slurm && exec "$0" "$@"')
    run -1 "${hidden[@]}" source/configure
    assert_contains "$output" --without-slurm
    logged "$LOG" "${hidden[@]}" source/configure --prefix="$PREFIX" --without-slurm CFLAGS=-O0 \
        ac_cv_prog_SCDOC=
    grep 'scdoc not found' "$WORK/$LOG.log"
    logged "$LOG" "${hidden[@]}" make install
    assert_prints_nothing find "$PREFIX" -name 'spank_sharp*' -o -name sharp_slurm -o -name sharp_lab
    "$PREFIX/bin/sharp_cmd" generate fat-tree >fabric
    "$PREFIX/sbin/sharp_am" --topology_file fabric --check
}

@test "--with-slurm=DIR builds for the Slurm in DIR, and refuses a DIR that has none" {
    unpack
    run -1 source/configure --with-slurm="$PWD"
    assert_contains "$output" "no Slurm under $PWD"
    other_slurm "$PWD/slurm"
    logged "$LOG" source/configure --with-slurm="$PWD/slurm" CFLAGS=-O0
    grep "Slurm: $OTHER_RELEASE.* under $PWD/slurm" "$WORK/$LOG.log"
    logged "$LOG" make bin/sharp_slurm spank/spank_sharp.la
    assert_contains "$(bin/sharp_slurm --version)" "for Slurm $OTHER_RELEASE"
    assert_contains "$(ldd bin/sharp_slurm)" "$PWD/slurm/lib/libslurm.so"
}
