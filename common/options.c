#include "common/options.h"

#include <string.h>

int options_next(int argc, char **argv, const char *letters, const struct option *options)
{
    int index = -1;
    int code = getopt_long(argc, argv, letters, options, &index);

    if (index < 0)
        return code;
    int position = optind - 1;
    if (optarg == argv[position]) /* The value is a word of its own. */
        position--;
    const char *name = argv[position] + strlen("--");
    if (strcspn(name, "=") == strlen(options[index].name))
        return code;
    optind = position + 1;
    return '?';
}
