/*
 * The proofs around one request over TCP: the hello with its challenge, the sealed request that
 * repeats it, and the sealed reply. The calls that return JSON may block on MUNGE or Slurm, and may
 * run on any thread. The caller owns what they return, which is NULL on failure.
 */
#ifndef AM_SERVER_SESSION_H
#define AM_SERVER_SESSION_H

#include "common/wire/cms.h"
#include "common/wire/link.h"
#include "common/wire/seal.h"

/* Zero it first. */
struct session {
    struct sealer sealer;
    char challenge[CHALLENGE_TEXT_SIZE]; /* empty unless a hello awaits its request */
    char subject[SEAL_SUBJECT_SIZE];     /* empty unless a proved request awaits its reply */
    uid_t caller;
    /* Under auth/slurm: what the request may be encrypted for, and what the reply is to be. */
    struct cms_key *key;
    char *caller_certificate;
};

/* Forgets all, and frees what it holds. */
void session_end(struct session *session);
/* Begins anew, and answers a hello. It blocks only under auth/slurm. */
json_object *session_greet(struct session *session, bool uses_sack, const char *munge_socket,
                           bool is_standby, struct error *error);
bool session_is_envelope(json_object *message);
/* Uses up the challenge, also when it fails. */
json_object *session_open_request(struct session *session, json_object *envelope,
                                  struct error *error);
/* Ends the session. */
json_object *session_seal_reply(struct session *session, const char *text, struct error *error);

#endif
