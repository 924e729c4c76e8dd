/*
 * The formats of fabric files. A reader skips lines that are not of its format, such as a banner
 * or a prompt, and refuses one that starts as its own do and then goes wrong.
 */
#ifndef MODEL_FABRIC_READERS_H
#define MODEL_FABRIC_READERS_H

#include "common/textfile.h"
#include "model/fabric/builder.h"

#define NO_LINK                                                                                    \
    "this host's port has no link, so it saw no fabric: ibstat lists the ports, and -C chooses "   \
    "one"
#define NO_ACTIVE_LINK "no link is active: is a subnet manager running?"

struct reader {
    /* Whether the line starts as only this format's lines do. It does not change the line. */
    bool (*recognises)(char *line);
    /* Reads the line that was recognised, then the rest of the file. */
    int (*read)(struct textfile *file, char *line, struct builder *builder, struct error *error);
};

extern const struct reader ibnetdiscover_reader; /* plain, and -g */
extern const struct reader port_list_reader;     /* ibnetdiscover -p */
extern const struct reader subnet_lst_reader;    /* OpenSM's subnet.lst */
extern const struct reader iblinkinfo_reader;    /* plain, and -l */

#endif
