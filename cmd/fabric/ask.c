#include "cmd/fabric/ask.h"

#include "model/fabric/discover.h"

enum exit_status ask_about_fabric(struct cli *cli, json_object *request, fabric_answerer *answer,
                                  json_object **reply)
{
    const char *file = cli->settings.topology_file;
    bool discovers = cli_option(cli, "discover") != NULL;
    struct error error;

    if (!json_is_whole(request)) {
        json_object_put(request);
        return cli_fail(EXIT_REFUSED, "out of memory");
    }
    if (discovers && cli_option(cli, "topology")) {
        json_object_put(request);
        return cli_fail(EXIT_USAGE, "give --discover or --topology, but not both");
    }
    if (!discovers && !file && !cli_option(cli, "topology") && !cli_option(cli, "set")) {
        *reply = cli_call(cli, request);
        return *reply ? EXIT_DONE : EXIT_REFUSED;
    }
    /* With --set but no file this fails: the daemon would have passed over the setting. */
    struct fabric *fabric = (discovers ? fabric_discover : fabric_load)(&cli->settings, &error);
    enum exit_status failure = discovers && !fabric ? EXIT_REFUSED : EXIT_USAGE;
    *reply = fabric ? answer(fabric, request, &error) : NULL;
    fabric_free(fabric);
    json_object_put(request);
    return *reply ? EXIT_DONE : cli_fail(failure, "%s", error.text);
}
