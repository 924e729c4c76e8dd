# shellcheck shell=bash
# What a watcher does after the daemon's start. Load it after daemon.bash.

# meet CLUSTER [CONTROLLER [MORE_JSON_MEMBERS]]
meet() { ask "{\"v\":1,\"op\":\"agree\",\"cluster\":\"$1\",\"controller\":\"${2:-ctl}\"${3:+,$3}}"; }
# agree CLUSTER [CONTROLLER]
agree() { meet "$1" "${2-}" "\"start\":$(meet "$@" | jq .start)" | json_is .agreed; }
