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

@test "requests and fabrics are read as UTF-16 in either order, with a mark or without" {
    echo '{"op":"reserve","job":"é","hosts":"n[1-2]"}' >requests
    expected=$(sharp_cmd plan --topology fabric --json requests)
    for encoding in UTF-16 UTF-16LE UTF-16BE; do
        iconv -f UTF-8 -t $encoding fabric >wide-fabric
        iconv -f UTF-8 -t $encoding requests >wide-requests
        assert_equal "$(sharp_cmd plan --topology wide-fabric --json wide-requests)" "$expected"
    done
}

@test "a switch whose name is not UTF-8 spoils neither JSON nor a drawing" {
    LC_ALL=C sed 's/leaf/l\xe9af/g' fabric >latin
    sharp_cmd draw --topology latin --hosts 'n[1-2]' --json >json
    sharp_cmd draw --topology latin --hosts 'n[1-2]' >drawing
    for file in json drawing; do
        assert_contains "$(iconv -f UTF-8 -t UTF-8 $file)" $'l\xef\xbf\xbdaf'
    done
}
