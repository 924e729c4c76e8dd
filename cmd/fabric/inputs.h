#ifndef CMD_FABRIC_INPUTS_H
#define CMD_FABRIC_INPUTS_H

#include "cmd/cli.h"
#include "model/fabric/fabric.h"

#define WITHOUT_OPTION                                                                             \
    {                                                                                              \
        "without", "PLACE", "as if this switch, SWITCH:PORT or HOST/ADAPTER were gone; repeatable" \
    }

/* Takes the places of --without out of the fabric, and returns it. On failure it frees the fabric,
 * and returns NULL. A NULL fabric stays NULL. */
struct fabric *apply_without(const struct cli *cli, struct fabric *fabric, struct error *error);

/* Whether the file is one that the command line or its settings name for reading. NULL is none. */
bool is_input_file(const struct cli *cli, const char *path);

#endif
