#include "cmd/verbs.h"

#include "cmd/whatif/whatif.h"

const struct verb *const whatif_verbs[] = {&plan_verb, &replay_verb, &draw_verb, NULL};

struct fabric *whatif_load_fabric(const struct cli *cli, const struct settings *settings,
                                  struct error *error)
{
    if (!settings->topology_file) {
        error_format(error, "name the fabric with --topology FILE");
        return NULL;
    }
    if (allocator_check_settings(settings, error) < 0)
        return NULL;
    return apply_without(cli, fabric_load(settings, error), error);
}
