#include "cmd/fabric/inputs.h"

#include <sys/stat.h>

#include "model/fabric/without.h"

struct fabric *apply_without(const struct cli *cli, struct fabric *fabric, struct error *error)
{
    const char *places[CLI_MAX_VALUES];
    size_t count = 0, position = 0;

    for (const char *place; (place = cli_next_value(cli, "without", &position));)
        places[count++] = place;
    if (!fabric || fabric_remove_places(fabric, places, count, error) == 0)
        return fabric;
    fabric_free(fabric);
    return NULL;
}

bool is_input_file(const struct cli *cli, const char *path)
{
    const struct settings *settings = &cli->settings;
    const char *inputs[] = {settings->topology_file,
                            settings->host_map_file,
                            settings->ignore_host_guids_file,
                            settings->fabric_virt_file,
                            cli_option(cli, "config"),
                            cli_option(cli, "guids_file"),
                            cli->operand_count ? cli->operands[0] : NULL};
    struct stat file, input;

    if (!path || stat(path, &file) < 0 || !S_ISREG(file.st_mode))
        return false;
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        if (inputs[i] && stat(inputs[i], &input) == 0 && input.st_dev == file.st_dev &&
            input.st_ino == file.st_ino)
            return true;
    return false;
}
