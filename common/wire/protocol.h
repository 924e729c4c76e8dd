/* Constants of the wire protocol, which docs/protocol.md describes. */
#ifndef COMMON_WIRE_PROTOCOL_H
#define COMMON_WIRE_PROTOCOL_H

#define PROTOCOL_DEFAULT_PORT "6136"
#define PROTOCOL_DEFAULT_SOCKET RUN_STATE_DIR "/slurm-sharp/sharp_am.sock"
#define PROTOCOL_CAUSE_ENDED "the job ended"
#define PROTOCOL_CAUSE_PREEMPTED "the job was preempted"
/* The cause of a release that an epilog should have made. */
#define PROTOCOL_CAUSE_RECLAIMED "Slurm no longer runs it"

enum {
    PROTOCOL_VERSION = 1,
    PROTOCOL_MAX_REQUEST = 1 << 20,
    PROTOCOL_MAX_REPLY = 256 << 20,
    /* While it works on a request, the daemon says so this often. */
    PROTOCOL_HEARTBEAT_MS = 200,
    PROTOCOL_MAX_NAME = 255,
    /* A job key, a challenge and a proof are written as twice as many hexadecimal digits. */
    PROTOCOL_KEY_BYTES = 16,
    PROTOCOL_CHALLENGE_BYTES = 16,
    PROTOCOL_PROOF_BYTES = 32,
};

#endif
