# shellcheck shell=bash
# Three members of etcd, and a second sharp_am. Each daemon reaches etcd through relays of its own,
# so that stopping those cuts it off.

SECOND_AM_PORT=6146
STANDBY=''

standby_usage() {
    cat <<'END'
  --standby          store etcd, with sharp_am (active at first) and sharp_am2. They are NAMEs, as
                     are etcd1 to etcd3, and relay and relay2, their ways to etcd
END
}

standby_flag() {
    [[ $VERB:$1 == up:--standby ]] && STANDBY=yes
}

standby_check() {
    [[ -z $STANDBY ]] || need_programs '--standby needs etcd and socat' etcd socat
}

# relay_urls 1|2
relay_urls() {
    echo "http://127.0.0.1:23${1}1,http://127.0.0.1:23${1}2,http://127.0.0.1:23${1}3"
}

standby_configure() {
    [[ -n $STANDBY ]] || return 0
    touch "$LAB/etc/standby"
    AM_SETTINGS=(store=etcd "etcd_endpoints=$(relay_urls 1)" "${AM_SETTINGS[@]}")
    SITE_SETTINGS=("am_address=127.0.0.1:$(am_setting smx_sock_port 6136),127.0.0.1:$SECOND_AM_PORT" "${SITE_SETTINGS[@]}")
}

standby_has_daemon() {
    [[ -e $INSIDE/etc/standby && $1 =~ ^(sharp_am2?|etcd[123]|relay2?)$ ]]
}

run_relay() {
    local member
    for member in 1 2 3; do
        socat "TCP-LISTEN:23$1$member,bind=127.0.0.1,fork,reuseaddr,nodelay" "TCP:127.0.0.1:237$member,nodelay" &
    done
    wait
}

standby_launch() {
    local number=${1: -1} rest_port
    standby_has_daemon "$1" || return
    case $1 in
    sharp_am) return 1 ;;
    sharp_am2)
        # A standby serves its metrics, so on one host it needs a port of its own.
        rest_port=$(awk '$1 == "rest_port" { port = $2 } END { print port ? port + 1 : 0 }' "$INSIDE/etc/sharp_am.cfg")
        spawn "$1" "${PROGRAM_PREFIX}sharp_am" -O "$INSIDE/etc/sharp_am.cfg" --smx_sock_port "$SECOND_AM_PORT" \
            --unix_socket "$INSIDE/sharp_am2.sock" --persistent_dir "$INSIDE/state/sharp_am2" \
            --etcd_endpoints "$(relay_urls 2)" --rest_port "$rest_port"
        ;;
    relay*) spawn "$1" "$SELF" inside run_relay "${number/y/1}" ;;
    *)
        spawn "$1" etcd --name "$1" --data-dir "$INSIDE/state/$1" --heartbeat-interval 50 --election-timeout 500 \
            --listen-client-urls "http://127.0.0.1:237$number" --advertise-client-urls "http://127.0.0.1:237$number" \
            --listen-peer-urls "http://127.0.0.1:238$number" --initial-advertise-peer-urls "http://127.0.0.1:238$number" \
            --initial-cluster etcd1=http://127.0.0.1:2381,etcd2=http://127.0.0.1:2382,etcd3=http://127.0.0.1:2383
        ;;
    esac
}

standby_is_serving() {
    case $1 in
    sharp_am*) [[ $("${PROGRAM_PREFIX}sharp_cmd" status --am "$INSIDE/$1.sock" 2>&1) =~ driver|standby|quorum ]] ;;
    relay) is_listening 2313 ;;
    relay2) is_listening 2323 ;;
    *) is_listening "237${1: -1}" ;;
    esac
}

standby_start() {
    local name
    standby_has_daemon sharp_am2 || return 0
    for name in etcd1 etcd2 etcd3 relay relay2; do launch "$name"; done
}

standby_precede_controller() {
    ! standby_has_daemon sharp_am2 || wait_until "$START_SECONDS" daemon_status >/dev/null ||
        die "sharp_am was not elected:" "$(tail -n 3 "$INSIDE/log/sharp_am.out")"
}

standby_await() {
    ! standby_has_daemon sharp_am2 || start_daemon sharp_am2
}
