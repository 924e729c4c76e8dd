#include "cmd/verbs.h"

#include "cmd/whatif/whatif.h"

const struct verb *const whatif_verbs[] = {&plan_verb, NULL};

struct fabric *whatif_load_fabric(const struct cli *cli)
{
    struct fabric *fabric = NULL;
    struct error error;

    if (!cli->settings.topology_file)
        error_format(&error, "%s needs --topology FILE", cli->verb->name);
    else if (allocator_check_settings(&cli->settings, &error) == 0)
        fabric = fabric_load(&cli->settings, &error);
    if (!fabric)
        cli_fail(EXIT_USAGE, "%s", error.text);
    return fabric;
}
