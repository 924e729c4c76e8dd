#!/usr/bin/env bats
# sanitizers: yes
# The REST server: tokens, TLS, limits, and /api/v1 against its OpenAPI file.
# shellcheck disable=SC2154,SC2034
load ../helpers/tenants

setup() { am_prepare; }
teardown() { am_down; }

answers() { http "${@:2}" 2>/dev/null && [[ $code == "$1" ]]; }
connections_are() { [[ $(sharp_cmd status --json | jq .rest.connections) == "$1" ]]; }

refuses_to_start() {
    run "${AM[@]}" --rest_port 1 "${@:2}" --check
    ((status != 0)) || fail "accepted: ${*:2}"
    assert_contains "$output" "$1"
}

@test "it is off by default, and unsafe settings are refused" {
    am_up
    assert_equal "$(sharp_cmd status --json | jq .rest)" null
    refuses_to_start 'needs rest_tokens_file'
    refuses_to_start 'loopback only' --rest_tokens_file tokens --rest_address 0.0.0.0
    refuses_to_start 'loopback only' --rest_tokens_file tokens --rest_address ::
    make_certificate one
    make_certificate two
    refuses_to_start 'needs both' --rest_tokens_file tokens --rest_cert_file one.pem
    refuses_to_start 'is not the key of' --rest_tokens_file tokens --rest_cert_file one.pem \
        --rest_key_file two.key
    chmod 644 tokens
    refuses_to_start 'open to other users' --rest_tokens_file tokens
    install -m 600 /dev/null empty
    refuses_to_start 'has no token' --rest_tokens_file empty
}

@test "nothing is served without a token, and a read-only one changes nothing" {
    rest_up
    for path in /api/v1/jobs /ufmRest/app/ufm_version /nowhere /%00; do
        AUTH='' expect 401 GET "$path"
    done
    AUTH="Bearer ${ADMIN}x" expect 401 GET /api/v1/jobs
    AUTH="Basic $(printf ops:b-password | base64)" expect 401 GET /api/v1/jobs
    AUTH="Basic $(printf ops:a-password | base64)" expect 200 GET /ufmRest/app/ufm_version
    AUTH="Basic $READER" expect 200 GET /ufmRestV3/app/ufm_version
    AUTH="Basic $READER" expect 403 POST /ufmRestV3/app/sharp/resources '{"app_id":"1","hosts_names":"n1"}'
    AUTH="Basic $READER" expect 403 DELETE /ufmRest/resources/pkeys/0x5a
    expect 404 GET "/api/v1/nothing?token=$ADMIN"
    assert_lacks "$body" "$ADMIN"
    expect 405 DELETE /api/v1/tenants
    assert_equal "$(field .error)" 'this route takes GET, PATCH'
    expect 400 GET /api/v1/%00
}

@test "guessing is slowed down, gives nothing away, and locks out no long token" {
    long=$(openssl rand -hex 16)
    echo "read-only $long" >>tokens
    rest_up
    url=http://127.0.0.1:$PORT/api/v1/jobs
    run curl -s --noproxy '*' -u ops:b-password -o /dev/null -w '%{http_code} ' "$url?[1-40]"
    assert_contains "$output" "$(printf '401 %.0s' {1..20})"
    assert_contains "$output" 429
    guess_then_ask() { AUTH='Bearer guess' http GET /api/v1/jobs && answers 429 GET /api/v1/jobs; }
    wait_for 10 guess_then_ask
    AUTH="Bearer $long" expect 200 GET /api/v1/jobs
    CURL=(--interface 127.0.0.2)
    expect 200 GET /api/v1/jobs
    assert_equal "$(grep -c 'client at 127.0.0.1 shows an unknown token' log)" 1
}

@test "TLS is checked and never falls back; a new certificate and a revoked token take effect" {
    make_certificate old
    make_certificate new
    cp old.pem trusted.pem
    rest_up --rest_cert_file old.pem --rest_key_file old.key
    run ! http GET /api/v1/jobs
    SCHEME=https CURL=(--cacert trusted.pem)
    AUTH="Bearer $READER" expect 200 GET /api/v1/jobs
    head -c 2000000 /dev/zero >big
    expect 413 POST /api/v1/dry-run @big
    sed -i /read-only/d tokens
    cp new.key old.key
    cp new.pem old.pem
    CURL=(--cacert new.pem)
    AUTH="Bearer $READER" wait_for 20 answers 401 GET /api/v1/jobs
    expect 200 GET /api/v1/jobs
    wait_for 10 connections_are 0
}

@test "a deleted token is dead at once, whatever else is wrong with the file, and the status says what" {
    rest_up
    sed -i -e /read-only/d -e '1i readonly a-token-with-a-misspelt-role' tokens
    AUTH="Bearer $READER" expect 401 GET /api/v1/jobs
    names_mistake() {
        expect 200 GET /api/v1/status &&
            [[ $(field .findings) == *'tokens:1: a line starts with admin or read-only'* ]]
    }
    wait_for 20 names_mistake
    rm tokens
    expect 401 GET /api/v1/jobs
}

@test "bodies are limited in size, and must be one JSON object" {
    rest_up --rest_max_body 1024
    printf '{"hosts":"n[1-2]"%1006s}' '' >fits
    expect 200 POST /api/v1/dry-run @fits
    echo >>fits
    expect 413 POST /api/v1/dry-run @fits
    CURL=(-H 'Transfer-Encoding: chunked')
    expect 413 POST /api/v1/dry-run @fits
    CURL=()
    for text in '' '[]' '{"hosts":' '{"hosts":"n[1-2]"} x' $'{"hosts":"\xff"}' '{"hosts":7}' \
        '{"hosts":"n[1-"}' '{"hosts":"n[1-2]","type":"sat"}'; do
        expect 400 POST /api/v1/dry-run "$text"
    done
}

@test "idle connections cannot keep a caller out" {
    rest_up --rest_max_connections 3
    for _ in 1 2 3 4 5 6; do exec {idle}<>"/dev/tcp/127.0.0.1/$PORT"; done
    expect 200 GET /api/v1/status
    assert_equal "$(field .rest.connections)" 3
}

@test "a connection that ends before its first request stops counting, whichever side ends it" {
    rest_up
    exec {link}<>"/dev/tcp/127.0.0.1/$PORT"
    wait_for 10 connections_are 1
    exec {link}>&-
    wait_for 10 connections_are 0
    exec {link}<>"/dev/tcp/127.0.0.1/$PORT"
    printf 'nonsense\r\n\r\n' >&"$link"
    run -0 timeout 10 cat <&"$link"
    assert_contains "$output" '400 Bad Request'
    wait_for 10 connections_are 0
}

@test "a request that keeps dribbling is cut off at rest_timeout, and an endless line at once" {
    rest_up --rest_timeout 1
    exec {link}<>"/dev/tcp/127.0.0.1/$PORT"
    printf 'GET / HTTP/1.1\r\n' >&"$link"
    dribble_fails() { ! (printf 'X: y\r\n' >&"$link") 2>/dev/null; }
    wait_for 10 dribble_fails
    am_down
    rest_up --rest_max_body 1024
    exec {link}<>"/dev/tcp/127.0.0.1/$PORT"
    wait_for 10 connections_are 1
    (printf 'POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%0400000d' 0 >&"$link") || true
    wait_for 10 connections_are 0
}

@test "a change that cannot be saved is not called done" {
    rest_up
    prlimit --pid "$AM_PID" --fsize=1:
    expect 503 PATCH /api/v1/tenants/a '{"max_jobs":1}'
    assert_contains "$body" 'in force, but not yet saved'
    expect 503 PATCH /api/v1/tenants/b '{"max_jobs":1}'
    assert_contains "$body" 'nothing was changed'
    prlimit --pid "$AM_PID" --fsize=unlimited:
    wait_for 20 answers 200 PATCH /api/v1/tenants/c '{"max_jobs":1}'
    am_kill
    rest_up
    expect 200 GET /api/v1/tenants
    assert_equal "$(field '[.tenants[].tenant]')" '["a","c"]'
}

@test "/api/v1 reports what the daemon holds, without any key" {
    rest_up
    assert_equal "$(verdict 1 'n[1-2]')" granted
    key=$(ask "$(job_request verdict 1 ',"with_key":true')" | jq -enr input.key)
    verdict 2 'n[2-3]' '' b
    expect 200 GET /api/v1/jobs
    assert_equal "$body" "$(sharp_cmd jobs --json | jq -c .)"
    expect 200 GET /api/v1/trees
    assert_equal "$(field '[.trees[] | [.job, .rail]]')" '[["1",0],["1",1]]'
    expect 200 GET /api/v1/refusals
    assert_equal "$(field '[.events[] | [.job, .reason]]')" '[["2","hca_limit"]]'
    expect 200 GET '/api/v1/history?last=1&job=1'
    assert_equal "$(field '[.events[].event]')" '["granted"]'
    expect 400 GET '/api/v1/history?last=many'
    expect 200 POST /api/v1/dry-run '{"hosts":"n[2-3]"}'
    assert_equal "$(field '[.reason, .holder_jobs, has("holders")]')" '["hca_limit",["c/1"],false]'
    for change in '{}' '{"max_jobs":1,"max_trees":-2}' '{"max_jobs":1,"entitled":0}' '{"maxjobs":1}'; do
        expect 400 PATCH /api/v1/tenants/ann "$change"
    done
    assert_equal "$(tenant ann .max_jobs)" 0
    for path in status jobs trees tenants history; do
        expect 200 GET "/api/v1/$path"
        assert_lacks "$body" "$key"
    done
}

# conforms PATH METHOD: $code is documented for the operation, and $body has the documented form.
conforms() {
    local faults
    faults=$(jq -r --arg path "$1" --arg method "$2" --arg code "$code" --argjson body "$body" \
        -f "$SOURCE_DIR/tests/helpers/openapi.jq" "$SPEC")
    assert_equal "$2 $1 $code: $faults" "$2 $1 $code: "
}

@test "the installed OpenAPI file has every route, and the server answers as it says" {
    SPEC=$(dirname "$(command -v sharp_cmd)")/../share/slurm-sharp/openapi.json
    assert_equal "$(jq -r '.paths | to_entries[] | "\(.value | keys[] | ascii_upcase) \(.key)"' "$SPEC" | sort)" \
        "$(sed -n 's/.*{EVHTTP_REQ_\([A-Z]*\), [A-Z_]*, "\([^"]*\)".*/\1 \2/p' "$SOURCE_DIR/am/rest/api.c" | sort)"
    rest_up --tenant_source pkey
    expect 200 POST /ufmRest/resources/pkeys/hosts '{"pkey":"0x5a","hosts_names":"n[1-5]"}'
    expect 202 POST /ufmRest/app/sharp/resources '{"app_id":"r","hosts_names":"n[1-5]"}'
    assert_equal "$(verdict 1 'n[1,5]')" granted
    verdict 2 'n[1-2]'
    json_is '.components.schemas.Event.properties | has("more_holders") and has("words")' <"$SPEC"
    while IFS=$'\t' read -r method path url example; do
        for AUTH in "Bearer $READER" '' "Bearer $ADMIN"; do
            http "${method^^}" "/api/v1$url" ${example:+"$example"}
            conforms "$path" "$method"
        done
        assert_equal "$method $path $code" "$method $path 200"
    done < <(jq -r '.components.parameters as $shared | .paths | to_entries[] | .key as $path | .value | to_entries[] |
        (.value.parameters // [] | map($shared[."$ref" // "" | sub(".*/"; "")] // .)) as $parameters |
        [.key, $path,
         (reduce $parameters[] as $p ($path + "?"; if $p.in == "path"
             then split("{\($p.name)}") | join($p.example) else . + "\($p.name)=\($p.example)&" end)),
         (.value.requestBody.content[]?.example | tojson)] | @tsv' "$SPEC")
    expect 200 POST /api/v1/dry-run '{"hosts":"n[1-2]"}'
    conforms /dry-run post
    body='{"status":"maybe"}'
    run ! conforms /dry-run post
}
