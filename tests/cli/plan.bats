#!/usr/bin/env bats
# sharp_cmd plan: its input, its output and its exit status.
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --leaves 4 --rails 2 >fabric
}

# plan [OPTION]... <<< requests, with ' for "
plan() { tr "'" '"' | sharp_cmd plan --topology fabric "$@"; }
answers() { jq -r "$1" <<<"$output" | paste -sd ' '; }
outcomes() { answers '.reason // .status'; }

@test "under a limit on trees, a job whose end can never make room is no holder" {
    # holders_at LIMIT: the jobs hold 4, 1 and 2 trees, and the last needs 4.
    holders_at() {
        plan --json --set app_resources_default_limit="$1" <<'END' | jq -r 'select(.job == "4").holders | sort | join(" ")'
{'op':'reserve','job':'1','tenant':'a','hosts':'n[1-4]','groups':2}
{'op':'reserve','job':'2','tenant':'a','hosts':'n[5-6]','rails':1}
{'op':'reserve','job':'3','tenant':'a','hosts':'n[7-8]'}
{'op':'reserve','job':'4','tenant':'a','hosts':'n[9-12]','groups':2}
END
    }
    assert_equal "$(holders_at 10)" '1 2 3'
    assert_equal "$(holders_at 9)" '1 3'
    assert_equal "$(holders_at 8)" '1 2 3'
    assert_equal "$(holders_at 7)" 1
}

@test "a tenant that is switched off gets nothing" {
    run plan --json --set tenant_entitled.a=0 <<'END'
{'op':'reserve','job':'1','tenant':'A','hosts':'n[1-2]'}
{'op':'reserve','job':'2','tenant':'b','hosts':'n[1-2]'}
END
    assert_equal "$(outcomes)" "not_entitled granted"
}

@test "a grant, a refusal and a release have the documented form" {
    run plan --json <<'END'
{'op':'reserve','job':'1','tenant':'a','type':'sat','hosts':'n[4-5]','rails':1}
{'op':'reserve','job':'2','tenant':'a','type':'llt','guids':['0x0200000100004001','0x0200000100001001']}
{'op':'release','job':'1'}
END
    assert_status 0
    assert_equal "$(tr '"' "'" <<<"$output")" "\
{'job':'1','status':'granted','trees':[{'type':'sat','id':0,'rail':0,'group':0,\
'root':'0x0200000200000090','members':['0x0200000100004001','0x0200000100005001'],'links':[\
{'child':'0x0200000200000010','child_port':5,'parent':'0x0200000200000090','parent_port':1},\
{'child':'0x0200000200000030','child_port':5,'parent':'0x0200000200000090','parent_port':3}]}]}
{'job':'2','status':'denied','reason':'hca_limit','message':'n4 mlx5_0 serves job 1 (limit 1)',\
'holders':['1']}
{'job':'1','status':'released'}"
}

@test "a repeated reserve gets the same grant, and a differing one is a bad request" {
    run plan --json --set tenant_max_jobs=1 <<'END'
{'op':'reserve','job':'1','tenant':'a','hosts':'n[1-4,9]'}
{'op':'reserve','job':'1','tenant':'a','hosts':'N9,n1,n2,n3,n4'}
{'op':'reserve','job':'1','tenant':'a','hosts':'n[1-4]'}
{'op':'reserve','job':'1','tenant':'b','hosts':'n[1-4,9]'}
{'op':'reserve','job':'1','tenant':'a','hosts':'n[1-4,9]','type':'llt'}
{'op':'release','job':'1'}
{'op':'release','job':'1'}
{'op':'reserve','job':'1','tenant':'a','hosts':'n[1-4]'}
END
    assert_status 0
    assert_equal "${lines[1]}" "${lines[0]}"
    assert_equal "$(outcomes)" \
        "granted granted bad_request bad_request bad_request released released granted"
}

@test "a refused job may ask again" {
    run plan --json --set tenant_max_jobs=1 <<'END'
{'op':'reserve','job':'1','tenant':'a','hosts':'n[1-2]'}
{'op':'reserve','job':'2','tenant':'a','hosts':'n[3-4]'}
{'op':'release','job':'1'}
{'op':'reserve','job':'2','tenant':'a','hosts':'n[3-4]'}
END
    assert_equal "$(outcomes)" "granted tenant_limit released granted"
}

@test "hcas and groups choose the trees" {
    run plan --json <<<"{'op':'reserve','job':'1','hosts':'n[1-6]','hcas':'mlx5_1','groups':3}"
    assert_equal "$(answers '.trees[] | "\(.group):\(.members[0][-4:])+\(.members[1][-4:])"')" \
        "0:1011+2011 1:3011+4011 2:5011+6011"
}

@test "each line that is not understood is named, and reading goes on" {
    run plan --json <<'END'
nonsense
[1]
{'op':'reserve','hosts':'n[1-2]'}
{'op':'grab','job':'1'}
{'op':'reserve','job':'1','hosts':'n[1-2]','rail':1}
{'op':'reserve','job':'1','hosts':'n[1-2]','rails':0}
{'op':'reserve','job':'1','hosts':'n[1-2]','rails':'2'}
{'op':'reserve','job':'1','hosts':'n[1-2]','type':'fast'}
{'op':'reserve','job':'1','hosts':'n[1-2'}
{'op':'reserve','job':'1','hosts':'n[1-999999999]'}
{'op':'reserve','job':'1','hosts':''}
{'op':'reserve','job':'1'}
{'op':'reserve','job':'1','hosts':'n[1-2]','guids':['0x1','0x2']}
{'op':'reserve','job':'1','guids':['0x1',2]}
{'op':'reserve','job':'1','hosts':'n[1-2]','hcas':'mlx5_0,llt'}
{'op':'reserve','job':'1','hosts':'n[1-2]','hcas':'mlx5_0','rails':1}
{'op':'reserve','job':'1','hosts':'n[1-2]'}
END
    assert_status 2
    for i in {0..15}; do
        assert_contains "${lines[i]}" "\"bad_request\",\"message\":\"line $((i + 1)): "
    done
    assert_contains "${lines[4]}" 'unknown key \"rail\"'
    assert_contains "${lines[16]}" '"granted"'
}

@test "an overlong line is one bad request" {
    { head -c 3000000 /dev/zero | tr '\0' ' ' && printf '{}\n{"op":"release","job":"1"}'; } >requests
    run sharp_cmd plan --topology fabric --json requests
    assert_status 2
    assert_equal "$(answers '.message // .status')" "line 1: longer than 2097152 bytes released"
}

@test "requests are read as Windows saves them" {
    printf '%s\n' '{"op":"reserve","job":"é","hosts":"n[1-2]"}' '' 'x' >plain
    expected=$(sharp_cmd plan --topology fabric --json <plain || true)
    assert_contains "$expected" '"job":"é","status":"granted"'
    assert_contains "$expected" 'line 3: '
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' plain; } >marked
    run sharp_cmd plan --topology fabric --json <marked
    assert_equal "$output" "$expected"
}

@test "each request is answered before the next is read" {
    mkfifo requests
    sharp_cmd plan --topology fabric --json <requests >answers 3>&- &
    exec {writer}>requests
    echo '{"op":"release","job":"1"}' >&"$writer"
    wait_for 10 grep -q released answers
    exec {writer}>&-
    wait $!
}

@test "without --json the answers are a table" {
    run plan <<'END'
{'op':'reserve','job':'1','hosts':'n[1-2]'}
{'op':'reserve','job':'2','hosts':'n[1-2]'}
{'op':'release','job':'1'}
END
    assert_equal "$output" "\
JOB        STATUS    DETAIL
1          granted   sat tree 0, rail 0, group 0: root 0x0200000200000010, members 2, cables 0
                     sat tree 0, rail 1, group 0: root 0x0200000200000020, members 2, cables 0
2          denied    hca_limit: n1 mlx5_0 serves job 1 (limit 1)
1          released"
}

@test "a missing fabric or file, or a bad setting, is bad usage" {
    run sharp_cmd plan </dev/null
    assert_status 2
    assert_contains "$output" "--topology FILE"
    run sharp_cmd plan --topology fabric absent
    assert_status 2
    assert_contains "$output" "absent: No such file"
    run plan --set switch_capacities=quantum </dev/null
    assert_status 2
    assert_contains "$output" "is not DEVICE:IDS:STREAMS"
}

@test "ignored adapters are left out of grants, quietly" {
    echo 0x0200000100001011 >ignored
    run plan --json --set ignore_host_guids_file=ignored <<'END'
{'op':'reserve','job':'1','guids':['0x0200000100001011','0x0200000100002011']}
{'op':'reserve','job':'2','hosts':'n[1-2]'}
END
    assert_equal "$(answers '.reason // .trees[].members[]')" \
        "too_few_hcas 0x0200000100001001 0x0200000100002001"
}

@test "a leaf of Selene streams for one job, and the next falls back to low latency" {
    need_data
    ln -sf "$DATA/fabrics/selene-compute.ibnetdiscover" fabric
    for mode in TRUE FALSE; do
        run plan --json --set dynamic_tree_allocation=$mode <<'END'
{'op':'reserve','job':'1','hosts':'luna-[0001-0002,0100,0200]'}
{'op':'reserve','job':'2','hosts':'luna-[0003-0004]','type':'sat'}
{'op':'reserve','job':'3','hosts':'luna-[0003-0004]','type':'any'}
END
        assert_equal "$(answers '.reason // "\(.trees | length) \(.trees[0].type)"')" \
            "8 sat switch_full 8 llt"
    done
}
