#!/usr/bin/env bats
# The REST API under driver ufm, where UFM owns the reservations and the PKeys.
load ../helpers/ufm

setup() {
    ufm_setup
    (umask 077 && echo 'admin ops:a-password' >tokens)
    SECRETS+=(a-password)
}

teardown() { ufm_teardown; }

call() { curl -sS --noproxy '*' -m 20 -u ops:a-password "http://127.0.0.1:$PORT$1" "${@:2}"; }
code_of() { call "$@" -o /dev/null -w '%{http_code}'; }

@test "UFM's routes show what is in UFM and change nothing, while our own still do" {
    ufm_add_pkey 0x5a red '(.n1 + .n2)[]'
    ufm_start
    for _ in 1 2 3; do
        PORT=$((20000 + SRANDOM % 12000))
        am_start --tenant_source pkey --reservation_mode TRUE --rest_port "$PORT" \
            --rest_tokens_file tokens && break
    done
    wait_for 10 am_is .pkeys.known
    assert_equal "$(reserve 1 'n[1-2]')" granted
    assert_equal "$(call /ufmRest/resources/pkeys)" '["0x5a","0x7fff"]'
    assert_equal "$(call /ufmRest/app/sharp/resources | jq -c 'map_values([.pkey, .guids[][-16:]])')" \
        "$(ufm_state '.reservations | map_values(["0x5a"] + ([.guids[][-16:]] | sort))')"
    id=$(ufm_state '.reservations | keys[0]')
    assert_equal "$(code_of "/ufmRest/app/sharp/resources/$id")" 200
    assert_equal "$(code_of "/ufmRest/app/sharp/resources/$id" -X DELETE)" 403
    assert_equal "$(code_of /ufmRest/app/sharp/resources -d '{"app_id":"a","hosts_names":"n3"}')" 403
    assert_equal "$(code_of /ufmRestV3/resources/pkeys/0x5a -X DELETE)" 403
    assert_equal "$(code_of /api/v1/tenants/0x5a -X PATCH -d '{"max_jobs":1}')" 200
    assert_equal "$(ufm_changes)" POST
}
