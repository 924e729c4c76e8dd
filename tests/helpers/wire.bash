# shellcheck shell=bash
# The TCP protocol under MUNGE, as docs/protocol.md gives it. $MUNGE_SOCKET is munged's socket.

HELLO='{"v":1,"op":"hello","auth":"munge"}'

# next_message DESCRIPTOR: the next line that is no heartbeat.
next_message() {
    local line=''
    while read -r -t 20 line <&"$1" && [[ $line == *'"working"'* ]]; do :; done
    printf '%s\n' "$line"
}

# seal_for ANSWER_TO_HELLO REQUEST
seal_for() {
    local challenge=${1#*\"challenge\":\"}
    printf '{"v":1,"munge":"%s"}\n' "$(munge -S "$MUNGE_SOCKET" \
        -s "${2%\}},\"challenge\":\"${challenge:0:32}\",\"nonce\":\"$(printf %032x "$SRANDOM")\"}")"
}

# open_reply ENVELOPE: of one piece. One that is not sealed is printed as it is.
open_reply() {
    local credential=${1#*\"munge\":\[\"}
    if [[ $credential == "$1" ]]; then
        printf '%s\n' "$1"
    else
        unmunge -S "$MUNGE_SOCKET" -m /dev/null <<<"${credential%%\"*}" | tail -n +2
    fi
}

# ask_sealed REQUEST: on loopback's $PORT.
ask_sealed() {
    local link
    exec {link}<>"/dev/tcp/127.0.0.1/$PORT"
    echo "$HELLO" >&"$link"
    seal_for "$(next_message "$link")" "$1" >&"$link"
    open_reply "$(next_message "$link")"
    exec {link}>&-
}
