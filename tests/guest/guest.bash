# shellcheck shell=bash
# For the tests that run inside the guest.
load ../helpers/common

[[ ${IN_RDMA_GUEST-} ]] || { echo "Run these with tests/long/rdma-guest." >&2 && exit 1; }
PATH=$PATH:$BUILD_DIR/bin

# Runs a command as an ordinary user. It may still read a build in a private home directory.
unprivileged() {
    setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_read_search \
        --ambient-caps=+dac_read_search "$@"
}
