# shellcheck shell=bash
# Driver soft, which is the lab's default: its sharp_an processes.

FIRST_AN_PORT=6137
MAX_AN_COUNT=8
AN_COUNT=1
AN_SETTINGS=()

soft_usage() {
    cat <<'END'
  --an-count N       share the switches among N processes: sharp_an, sharp_an2, ... (default 1)
  --an-set KEY=VALUE a setting of sharp_an; it gets the am_key of --set without one

The driver is soft unless --set driver=... says otherwise; its sharp_an is a NAME too.
END
}

soft_option() {
    case $VERB:$1 in
    up:--an-count)
        [[ $2 == [1-$MAX_AN_COUNT] ]] ||
            usage_error "--an-count must be a number from 1 to $MAX_AN_COUNT, not \"$2\""
        AN_COUNT=$2
        ;;
    up:--an-set)
        [[ $2 == ?*=* && $2 != *$'\n'* ]] || usage_error "\"$2\" is not KEY=VALUE"
        AN_SETTINGS+=("$2")
        ;;
    *) return 1 ;;
    esac
}

soft_configure() {
    local driver key name number address addresses=''
    driver=$(am_setting driver soft)
    [[ ${driver,,} == soft ]] || return 0
    key=$(am_setting am_key '')
    for ((number = 1; number <= AN_COUNT; number++)); do
        name=sharp_an${number#1} address=127.0.0.1:$((FIRST_AN_PORT + number - 1))
        addresses+=${addresses:+,}$address
        (
            umask 077
            setting_lines "address=$address" rdma_join=FALSE ${key:+"am_key=$key"} \
                "${AN_SETTINGS[@]}" >"$LAB/etc/$name.cfg"
        )
    done
    AM_SETTINGS=(driver=soft "soft_an_addresses=$addresses" "${AM_SETTINGS[@]}")
}

soft_has_daemon() {
    [[ $1 == sharp_an || $1 == sharp_an[2-9] ]] && [[ -e $INSIDE/etc/$1.cfg ]]
}

soft_launch() {
    soft_has_daemon "$1" && spawn "$1" "${PROGRAM_PREFIX}sharp_an" -O "$INSIDE/etc/$1.cfg"
}

soft_is_serving() {
    local number=${1#sharp_an} port
    port=$((FIRST_AN_PORT + ${number:-1} - 1))
    is_listening "$port" || return
    # Only one of several can be set aside.
    ! soft_has_daemon sharp_an2 || [[ $(daemon_status) != *":$port\",\"state\":\"set_aside"* ]]
}

for_each_an() {
    local name
    for name in sharp_an sharp_an{2..9}; do
        ! soft_has_daemon "$name" || "$1" "$name"
    done
}

soft_start() {
    for_each_an launch
}

soft_await() {
    for_each_an await
}
