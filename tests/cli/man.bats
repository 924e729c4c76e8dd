#!/usr/bin/env bats
# The manual pages, against the installed programs and libraries.
load ../helpers/common

setup_file() {
    local page
    export PREFIX=$BUILD_DIR/prefix
    [[ -d $PREFIX/share/man ]] || return 0
    for page in "$PREFIX"/share/man/man?/*; do
        mandoc -T ascii -O width=900 "$page" | sed 's/.\x08//g' >"$BATS_FILE_TMPDIR/${page##*/}"
    done
}

setup() {
    [[ -d $PREFIX/share/man ]] || skip "built without scdoc, so there are no pages"
    cd "$BATS_FILE_TMPDIR" || return
}

# assert_names TEXT WORD...
assert_names() {
    local word
    (($# > 1)) || fail "nothing to look for"
    for word in "${@:2}"; do
        grep -qE -- "(^|[^[:alnum:]_-])$word([^[:alnum:]_-]|$)" <<<"$1" ||
            fail "$word is missing from: ${1%%$'\n'*}"
    done
}

options_in_help() { "$@" --help | grep -oE '[[ ](--[a-z][a-z0-9_-]*|-[A-Za-z]\b)' | cut -c2- | sort -u; }
verbs_of() { "$1" --help | sed -nE 's/^(  |(Usage:| +) sharp_lab )([a-z][a-z_-]*) .*/\3/p'; }

@test "every program has a page with its verbs and options, which the overview names" {
    local program words
    for program in "$PREFIX"/{bin,sbin}/*; do
        compgen -G "${program##*/}.[18]" >/dev/null || fail "${program##*/} has no page: add one in man/"
        mapfile -t words < <(options_in_help "$program" && verbs_of "$program")
        assert_names "$(cat "${program##*/}".[18])" "${program##*/}" "${words[@]}"
        assert_names "$(<slurm-sharp.7)" "${program##*/}"
    done
}

@test "each verb of sharp_cmd has a section with all its options" {
    local verb options
    for verb in $(verbs_of sharp_cmd); do
        mapfile -t options < <(options_in_help sharp_cmd "$verb")
        assert_names "$(awk -v head="   $verb" '/^ ? ? ?[^ ]/ { on = $0 == head } on' sharp_cmd.1)" \
            "${options[@]}"
    done
    assert_contains "$(<sharp_cmd.1)" '{"op":"release","job":"1"}'
}

# assert_settings PAGE COMMAND...
assert_settings() {
    local key count=0
    for key in $("${@:2}" | grep -oE '^[a-z0-9_]+'); do
        grep -qE "^ {7}$key(\$| )" "$1" || fail "$key has no entry in $1"
        ((++count))
    done
    assert_equal "$(grep -cE '^ +Takes .*\. +(Default: |Unset by default)' "$1")" "$count"
}

@test "every setting has an entry with its range and default" {
    assert_settings sharp_am.cfg.5 sharp_am -c -
    assert_settings sharp_slurm.conf.5 sharp_slurm settings --conf /dev/null
    [[ ! -e $PREFIX/sbin/sharp_an ]] || assert_settings sharp_an.8 sharp_an -c -
    assert_contains "$(grep -A2 '^ *reservation_max_jobs_per_hca$' sharp_am.cfg.5 | tr -s ' ')" \
        'Takes a number from 0 to 511. Default: 1'
}

@test "every exported function is in the library's page" {
    local functions
    mapfile -t functions < <(find "$PREFIX/lib" -name 'lib*.so' -exec nm -D --defined-only {} + |
        awk '$2 == "T" { sub(/@.*/, "", $3); print $3 "\\(.*" }')
    assert_names "$(<libsharp.3)" "${functions[@]}"
}

@test "the plugin's page has every word, reason and variable" {
    local words
    mapfile -t words < <(
        sed -n '/^#define VALID_WORDS/,/[^\\]$/p' "$SOURCE_DIR/common/words.c" | sed 1d | grep -oE '[a-z]+'
        grep -oE '"[a-z]+(_[a-z]+)+"' "$SOURCE_DIR/common/reason.c" | tr -d '"'
        grep -oE '"SHARP_[A-Z_]+"' "$SOURCE_DIR/spank/environment.c" | tr -d '"'
    )
    assert_names "${words[*]}" required no_links SHARP_GRANT_KEY
    assert_names "$(<spank_sharp.8)" "${words[@]}"
}

@test "pages are sound roff, and what they name is installed" {
    local path
    mandoc -T lint -W error "$PREFIX"/share/man/man?/*
    assert_no_match -E '@[A-Za-z_ ]+@' ./*.[0-9]
    assert_contains "$(<sharp_am.8)" "$PREFIX/etc/slurm-sharp/sharp_am.cfg"
    while read -r path; do
        [[ -e $path ]] || fail "a page names $path, which is not installed"
    done < <(grep -ohE "$PREFIX/share/[[:alnum:]_./-]*[[:alnum:]/]" ./*.[0-9] | sort -u)
}

@test "every link in the installed guides leads to an installed file" {
    local link links
    cd "$PREFIX/share/doc/slurm-sharp"
    links=$(grep -ohP '\]\(\K(?!https?:)[^)#]+' ./*.md | sort -u)
    assert_contains "$links" images/status-page.png
    for link in $links; do
        [[ -f $link ]] || fail "a guide links to $link, which is not installed"
    done
}
