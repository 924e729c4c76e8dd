#!/usr/bin/env bats
# A scheduler plugin that Slurm skips, as after an upgrade. Each test goes on from the one before.
# shellcheck disable=SC2154
load ../helpers/lab

TOKEN=0123456789abcdef0123456789abcdef

setup_file() {
    has_steering || return 0
    (umask 077 && echo "admin $TOKEN" >"$BATS_FILE_TMPDIR/tokens")
    lab_up --nodes 2 --steer --set driver=advisory --set rest_port=6180 \
        --set rest_tokens_file="$BATS_FILE_TMPDIR/tokens"
}

setup() { need_steering && cd "$SHARP_LAB_DIR" || return; }
teardown_file() { lab_down; }

scheduler_is() { in_lab sharp_cmd status --json | json_is ".schedulers[0] | $1"; }
metrics() { in_lab curl -fsS --noproxy '*' -H "Authorization: Bearer $TOKEN" http://127.0.0.1:6180/metrics; }
restart() { sharp_lab kill --signal TERM "$1" && sharp_lab start "$1"; }

# use_plugin_dir DIRECTORY: restarts slurmctld with this one before Slurm's own.
use_plugin_dir() {
    local own
    own=$(sed -n 's/^PluginDir=.*://p' etc/slurm.conf)
    sed -i "s|^PluginDir=.*|PluginDir=$1:$own|" etc/slurm.conf
    restart slurmctld
}

# Slurm reads no more than these before it skips a plugin. This one is for Slurm 21.08.
build_outdated_plugin() {
    mkdir -p etc/slurm-sharp/steer
    cc -shared -fPIC -x c - -x none -o etc/slurm-sharp/steer/select_cons_tres.so <<'END'
const char plugin_name[] = "outdated", plugin_type[] = "select/cons_tres";
const unsigned plugin_id = 109, plugin_version = 0x150800;
END
}

@test "a plugin that is loaded is not missed, also across a restart of slurmctld" {
    wait_for 10 scheduler_is '.expects_plugin and .plugin_missing_s == 0'
    restart slurmctld
    sleep 4.5
    scheduler_is '.expects_plugin and .plugin_missing_s == 0'
    assert_never_prints steering in_lab sharp_cmd status
}

@test "a skipped plugin is reported with its remedy, even by a daemon that never heard it" {
    build_outdated_plugin
    use_plugin_dir /run/sharp-lab/etc/slurm-sharp/steer
    grep -qi 'incompatible Slurm plugin' log/slurmctld.log
    restart sharp_am
    wait_for 10 scheduler_is '.plugin_missing_s > 0 and (.plugin_skipped | not)'
    wait_for 30 scheduler_is .plugin_skipped
    run -0 in_lab sharp_cmd status
    assert_contains "$output" 'cluster lab has skipped the scheduler plugin'
    assert_contains "$output" packaging/build-steer
    run -1 in_lab sharp_cmd doctor
    assert_equal "$(grep -c packaging/build-steer <<<"$output")" 1
    assert_contains "$(metrics)" 'sharp_am_scheduler_plugin_skipped{cluster="lab"} 1'
}

@test "it is no fault with steer no, or once the plugin is out of PluginDir" {
    echo 'steer no' >>etc/sharp_slurm.conf
    wait_for 10 scheduler_is '(.expects_plugin or .plugin_skipped) | not'
    assert_never_prints build-steer in_lab sharp_cmd doctor
    assert_contains "$(metrics)" 'sharp_am_scheduler_plugin_skipped{cluster="lab"} 0'
    sed -i '/^steer no$/d' etc/sharp_slurm.conf
    wait_for 10 scheduler_is .expects_plugin
    use_plugin_dir /run/sharp-lab/etc
    wait_for 10 scheduler_is '.expects_plugin | not'
}
