#!/usr/bin/env bats
# How driver ufm reaches UFM: settings, logins, certificates and retries.
load ../helpers/ufm

setup() { ufm_setup; }
teardown() { ufm_teardown; }

# certify NAME ADDRESS
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj "/CN=$1" \
        -addext "subjectAltName=IP:$2" -keyout "$1.key" -out "$1.pem" 2>/dev/null
}

check() {
    sharp_am -O /dev/null --check --topology_file fabric --driver ufm --ufm_token_file token \
        --ufm_url https://127.0.0.1:1 "$@"
}

@test "bad settings are named, and nothing secret is quoted" {
    run -0 check
    run ! check --ufm_url ''
    assert_contains "$output" 'needs ufm_url'
    run ! check --ufm_url https://admin:hunter2@127.0.0.1
    assert_contains "$output" 'the login belongs in ufm_token_file'
    assert_lacks "$output" hunter2
    run ! check --ufm_ca_file fabric
    assert_contains "$output" 'ufm_ca_file fabric holds no PEM certificate'
    run ! check --ufm_pkey_pool 0x7000-0x7fff
    assert_contains "$output" 'within 0x1-0x7ffe'
    chmod 640 token
    run ! check
    assert_contains "$output" 'token is open to others (mode 0640)'
    assert_lacks "$output" "$TOKEN"
}

@test "a certificate must be trusted and for that host, or the login is not sent" {
    certify good 127.0.0.1
    certify elsewhere 127.0.0.2
    ufm_start elsewhere.pem elsewhere.key
    am_start --ufm_ca_file elsewhere.pem
    assert_contains "$(reserve 1 'n[1-2]')" "driver_error: UFM's certificate is not trusted"
    am_stop
    ufm_stop
    ufm_start good.pem good.key
    am_start
    assert_contains "$(reserve 2 'n[1-2]')" "driver_error: UFM's certificate is not trusted"
    [[ ! -s ufm/requests ]]
    am_stop
    am_start --ufm_ca_file good.pem
    assert_granted 3 'n[1-2]'
}

@test "a refused login is named, and a new one is taken up without a restart" {
    ufm_start
    am_start
    echo "/ufmRest Basic $(printf 'admin:pass word:%s' "$TOKEN" | base64)" >ufm/login
    assert_contains "$(reserve 1 'n[1-2]')" 'HTTP 401 when asked to list its reservations; check ufm_token_file'
    printf '\xef\xbb\xbfadmin:pass word:%s\r\n' "$TOKEN" >token
    assert_granted 2 'n[1-2]'
    assert_contains "$(ufm_post .path)" /ufmRest/app/
}

@test "a reply that quotes the login reaches no log, status or job" {
    ufm_start
    am_start
    echo echo >ufm/POST
    run reserve 1 'n[1-2]'
    assert_contains "$output" 'HTTP 400'
    assert_lacks "$output$(sharp_cmd status --json)$(sharp_cmd history --json)$(am_log)" "$TOKEN"
}

@test "retries are bounded, redirects are not followed, and a login page is no listing" {
    ufm_start
    am_start --ufm_check_interval 3600
    wait_for 10 am_is .ufm.answers
    echo 'status 503' >ufm/GET.once
    assert_granted 1 'n[1-2]'
    echo 'status 503' >ufm/GET
    assert_contains "$(reserve 2 'n[3-4]')" 'driver_error: UFM answered HTTP 503'
    assert_equal "$(sed '/job c.2 /q' am.log | grep -c 'GET .*: 503$')" $((1 + 3))
    echo 'status 307' >ufm/GET
    assert_contains "$(reserve 3 'n[3-4]')" 'a redirect, which is not followed'
    assert_never_prints elsewhere cat ufm/requests
    echo garbage >ufm/GET
    assert_contains "$(reserve 4 'n[3-4]')" "UFM's list of reservations is not understood"
    ufm_changes_are POST
}

@test "only ufm_proxy names a proxy" {
    ufm_start
    http_proxy=$UFM_URL all_proxy=$UFM_URL no_proxy='' NO_PROXY='' am_start
    assert_granted 1 'n[1-2]'
    assert_never_prints http: cat ufm/requests
    am_stop
    no_proxy='*' am_start --ufm_proxy "$UFM_URL"
    wait_for 10 grep -qF "$UFM_URL/ufmRestV3" ufm/requests
}

@test "a client certificate is shown, with a token or without" {
    certify server 127.0.0.1
    certify client 127.0.0.1
    run ! check --ufm_client_cert_file client.pem --ufm_client_key_file server.key
    assert_contains "$output" "server.key does not hold that certificate's key"
    cp client.pem ufm/clients.pem
    ufm_start server.pem server.key
    am_start --ufm_ca_file server.pem --ufm_retries 0
    assert_contains "$(reserve 1 'n[1-2]')" driver_error
    am_stop
    am_start --ufm_ca_file server.pem --ufm_client_cert_file client.pem --ufm_client_key_file client.key
    assert_granted 2 'n[1-2]'
    am_stop
    echo '/ufmRest ' >ufm/login
    am_start --ufm_ca_file server.pem --ufm_client_cert_file client.pem --ufm_client_key_file client.key --ufm_token_file ''
    assert_granted 3 'n[3-4]'
}
