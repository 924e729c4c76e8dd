#include "cmd/verbs.h"

#include "cmd/whatif/whatif.h"

const struct verb *const whatif_verbs[] = {&plan_verb, &replay_verb, &draw_verb, NULL};

struct fabric *whatif_load_fabric(const struct settings *settings, struct error *error)
{
    if (!settings->topology_file) {
        error_format(error, "name the fabric with --topology FILE");
        return NULL;
    }
    return allocator_check_settings(settings, error) < 0 ? NULL : fabric_load(settings, error);
}
