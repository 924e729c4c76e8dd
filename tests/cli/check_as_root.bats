#!/usr/bin/env bats
# Root's sharp_am --check judges files as the unit's user, who exists only in a mount namespace here.
load ../helpers/daemon

setup() {
    ((EUID == 0)) || skip "needs root"
    unshare --mount true || skip "needs mount namespaces"
    daemon_prepare
    chmod 755 .
    chmod 644 am.cfg fabric
    echo 'slurm-sharp:x:4321:4321::/:/bin/false' >passwd
    echo 'ssl-cert:x:4322:slurm-sharp' >group
    install -d -o 4321 state
    install -d var/lib var/log
    (umask 077 && echo 'read-only made-up-token-for-this-test' >tokens)
}

check() {
    unshare --mount sh -c 'mount --bind passwd /etc/passwd && mount --bind group /etc/group &&
        mount --bind var/lib /var/lib && mount --bind var/log /var/log && exec "$@"' - \
        sharp_am -O am.cfg --check "$@"
}

@test "a secret that only root can read fails, until the user owns it or is in its group" {
    local rest=(--rest_port 1 --rest_tokens_file tokens)
    run -2 check "${rest[@]}"
    assert_contains "$output" 'tokens: Permission denied (checked as the user slurm-sharp)'
    chown 0:4322 tokens && chmod 640 tokens
    check "${rest[@]}"
    chown 4321:0 tokens && chmod 600 tokens
    check "${rest[@]}"
}

@test "so do settings that it cannot read, and a directory that it cannot write" {
    mkdir roots
    run -2 check --persistent_dir roots
    assert_contains "$output" 'cannot use persistent_dir roots: Permission denied'
    chmod 600 am.cfg
    run -2 check
    assert_contains "$output" 'cannot read am.cfg: Permission denied'
}

@test "directories that the unit makes at its first start need not exist" {
    check --persistent_dir /var/lib/slurm-sharp --log_file /var/log/slurm-sharp/am.log
    run -2 check --persistent_dir /var/lib/slurm-sharp2
}

@test "the check before a reload stays with the user that the unit was given" {
    chmod 600 am.cfg
    MAINPID=1 check
}
