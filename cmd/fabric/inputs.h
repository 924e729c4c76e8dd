#ifndef CMD_FABRIC_INPUTS_H
#define CMD_FABRIC_INPUTS_H

#include "cmd/cli.h"

/* Whether the file is one that the command line or its settings name for reading. NULL is none. */
bool is_input_file(const struct cli *cli, const char *path);

#endif
