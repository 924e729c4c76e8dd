#!/usr/bin/env bats
# A file's bytes stay as they are, and what we write as JSON or as a page is valid UTF-8.
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --leaves 4 --rails 2 >fabric
}

@test "a path in a settings file is opened byte for byte" {
    for name in $'fab\xe9' $'fab\xc3\xa9' $'fab\xc2\xa0ric' $'fab\xef\xbb\xbfric'; do
        cp fabric "$name"
        printf 'topology_file %s\r\n' "$name" >settings
        sharp_cmd plan -O settings </dev/null
        rm "$name"
    done
}

@test "no-break spaces round a setting's key and value are spaces" {
    sed 's/ /\xc2\xa0/g' >settings <<'END'
 # copied from a page
  topology_file = fabric  # the fabric
END
    sharp_cmd plan -O settings </dev/null
}

@test "UTF-16 is refused as not text, in either order, with a mark or without" {
    echo '{"op":"reserve","job":"é","hosts":"n[1-2]"}' >requests
    for encoding in UTF-16 UTF-16LE UTF-16BE; do
        iconv -f UTF-8 -t $encoding fabric >wide
        run -2 sharp_cmd fabric --topology wide
        assert_contains "$output" 'wide:1: not a text file: it holds a NUL byte (if it is UTF-16, save it as UTF-8)'
        iconv -f UTF-8 -t $encoding requests >wide
        run -2 sharp_cmd plan --topology fabric --json wide
        assert_contains "$output" 'line 1: not a text file'
    done
    iconv -f UTF-8 -t UTF-16 requests >wide
    run -2 sharp_cmd used wide
    assert_contains "$output" 'wide is not a text file; run: iconv -f UTF-16 FILE'
}

@test "a request that is not UTF-8 is refused, and the next is answered" {
    printf '{"op":"release","job":"%s"}\n' $'caf\xe9' café >requests
    run -2 sharp_cmd plan --topology fabric --json requests
    assert_contains "${lines[0]}" 'line 1: not a JSON object: it is not UTF-8'
    assert_equal "${lines[1]}" '{"job":"café","status":"released"}'
}

@test "a switch whose name is not UTF-8 spoils neither JSON nor a drawing" {
    LC_ALL=C sed 's/leaf/l\xe9af/g' fabric >latin
    sharp_cmd draw --topology latin --hosts 'n[1-2]' --json >json
    sharp_cmd draw --topology latin --hosts 'n[1-2]' >drawing
    for file in json drawing; do
        assert_contains "$(iconv -f UTF-8 -t UTF-8 $file)" $'l\xef\xbf\xbdaf'
    done
}
