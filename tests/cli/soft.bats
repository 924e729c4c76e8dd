#!/usr/bin/env bats
# The settings and command lines of driver soft and sharp_an.
# shellcheck disable=SC2154
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 4 --rails 2 --hosts-per-leaf 2 >fabric
    echo 'am_key 0x5ec12e7' >keyed
}

check() { sharp_am -O /dev/null --check --topology_file fabric --driver soft "$@"; }

@test "a file with am_key is refused if others can read it, and the key is never shown" {
    local program mode
    for program in sharp_am sharp_an; do
        for mode in 644 640; do
            chmod "$mode" keyed
            run -2 "$program" -O keyed -c -
            assert_contains "$output" 'keyed holds am_key, and others can read it'
        done
        chmod 600 keyed
        run -0 "$program" -O keyed -c -
        assert_contains "$output" 'am_key is set, and not shown'
        assert_lacks "$output" 5ec12e7
        run -2 "$program" --am_key 0x5ec12e7 -c -
        assert_contains "$output" 'put it in a file'
        assert_lacks "$output" 5ec12e7
    done
    echo 'am_key 5ec12e7z' >keyed
    run -2 sharp_am -O keyed -c -
    assert_contains "$output" 'keyed:1: am_key: it must be 1 to 16 hexadecimal digits'
    assert_lacks "$output" 5ec12e7
}

@test "bad addresses and maps are named" {
    check --soft_an_addresses '127.0.0.1:1, [::1]:2'
    run -2 check --soft_an_addresses 127.0.0.1
    assert_contains "$output" 'soft_an_addresses: "127.0.0.1" is not an address'
    run -2 check --soft_an_addresses 127.0.0.1:1,127.0.0.1:1
    assert_contains "$output" '127.0.0.1:1 is there twice'
    printf '\xef\xbb\xbf# a comment\r\n\r\n0x1\t127.0.0.1:6137 # and another\r\n' >map
    check --soft_an_map_file map
    echo '0x2 127.0.0.1:9' >>map
    run -2 check --soft_an_map_file map
    assert_contains "$output" 'map:4: 127.0.0.1:9 is not among soft_an_addresses'
    printf '0x1 127.0.0.1:1\n0x1 127.0.0.1:2\n' >map
    run -2 check --soft_an_map_file map --soft_an_addresses 127.0.0.1:1,127.0.0.1:2
    assert_contains "$output" 'two addresses'
    run -2 check --driver advisory --clean_and_exit TRUE
    assert_contains "$output" 'clean_and_exit needs driver soft'
}

@test "sharp_an, sharp_hello and sharp_benchmark refuse bad usage, and say why" {
    run -2 sharp_an --adress 127.0.0.1:1
    assert_contains "$output" 'did you mean address?'
    run -2 sharp_an --address nowhere
    assert_contains "$output" 'give HOST:PORT'
    echo 'amkey 0x1' >an.cfg
    run -2 sharp_an -O an.cfg -c -
    assert_contains "$output" 'an.cfg:1: unknown setting "amkey" (did you mean am_key?)'
    echo 'rdma_device mlx5_0:x' >an.cfg
    run -2 sharp_an -O an.cfg -c -
    assert_contains "$output" 'an.cfg:1: rdma_device: "mlx5_0:x" names no adapter'
    run -2 sharp_hello -v high
    assert_contains "$output" '-v takes a number'
    run -2 sharp_benchmark -m 8:4
    run -2 sharp_benchmark -c scan
    run -1 sharp_benchmark
    assert_contains "$output" 'was it started with --sharp?'
}

@test "libsharp_coll is out of the way of NVIDIA's, and exports only its own calls" {
    local prefix=$BUILD_DIR/prefix ours=$BUILD_DIR/prefix/lib/slurm-sharp/sharp
    [[ ! -e $prefix/include/sharp && ! -e $prefix/lib/libsharp_coll.so && ! -e $prefix/lib/libsharp.so ]]
    assert_contains "$(readelf -d "$ours/lib/libsharp_coll.so")" 'soname: [libsharp_coll-slurm.so.1]'
    symbols=$(nm -D --defined-only "$ours/lib/libsharp_coll.so")
    assert_no_match -v SLURM_SHARP_COLL_ <<<"$symbols"
    cc -std=c99 -pedantic -Wall -Werror -fsyntax-only -I"$ours/include" -I"$prefix/include" -xc - \
        <<<$'#include <sharp/api/sharp.h>\n#include <slurm-sharp/collectives.h>'
}
