/* A question about the fabric, put to its file, to the fabric itself, or else to the daemon. */
#ifndef CMD_FABRIC_ASK_H
#define CMD_FABRIC_ASK_H

#include "cmd/cli.h"
#include "model/fabric/fabric.h"

/* Answers as the daemon would. NULL on failure. */
typedef json_object *fabric_answerer(const struct fabric *fabric, json_object *request,
                                     struct error *error);

/* Takes over the request. With EXIT_DONE the caller owns *reply; a failure has been reported. */
enum exit_status ask_about_fabric(struct cli *cli, json_object *request, fabric_answerer *answer,
                                  json_object **reply);

#endif
