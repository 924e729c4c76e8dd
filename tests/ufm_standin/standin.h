/* A stand-in for UFM's REST API, written from its public description. It is no UFM. */
#ifndef TESTS_UFM_STANDIN_STANDIN_H
#define TESTS_UFM_STANDIN_STANDIN_H

#include "common/json.h"

struct answer {
    int status;
    json_object *body; /* may be NULL; the caller releases it */
};

/*
 * Carries out one request on the state: {"hosts": {NAME: [GUID]}, "reservations", "pkeys"}, the
 * last two as UFM lists them, and "quirks": {WORD: true}. The path, which it cuts up, follows the
 * API's prefix. The state may also have the arrays "ports" and "links", which are served as they
 * are.
 *
 * It plays three generations of UFM. With no quirk it takes reservations, and PKeys entitle nobody.
 * With auto_by_pkeys it mirrors PKeys as reservations, after "mirror_ms", and ignores others. With
 * withdrawn too, the routes that change reservations are gone. Further quirks: force_assignment,
 * always_partial, no_names, ignores_names, sharp_off, no_members, and trusting, which does not look
 * for overlaps.
 */
struct answer route(json_object *state, const char *method, char *path, json_object *body);

#endif
