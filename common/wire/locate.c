#include "common/wire/locate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings/table.h"
#include "common/site_file.h"
#include "common/wire/protocol.h"

enum {
    SILENCE_MS = 5000
};

#define TEXT_ROW(key) SETTING_ROW(struct daemon_location, key, TEXT, "", "")
static const struct setting rows[] = {TEXT_ROW(am_address) TEXT_ROW(controller_am_address) TEXT_ROW(
    munge_socket) TEXT_ROW(slurm_conf) TEXT_ROW(am_user)};
static const struct setting_table table = {.rows = rows, .count = COUNT_OF(rows)};

/* The rest of that file is for Slurm's side to check. */
static void ignore(const char *message)
{
    (void)message;
}

static const char *default_address(struct daemon_location *location)
{
    const char *variable = getenv("SHARP_AM_ADDRESS"), *local = location->controller_am_address;

    if (variable && *variable)
        return variable;
    if (!local || *local != '/' || access(local, F_OK) < 0)
        local = access(PROTOCOL_DEFAULT_SOCKET, F_OK) == 0 ? PROTOCOL_DEFAULT_SOCKET : NULL;
    if (!local)
        return location->am_address ? location->am_address : PROTOCOL_DEFAULT_SOCKET;
    /* The daemon on this host may be the standby. */
    if (!location->am_address || !strchr(location->am_address, ','))
        return local;
    snprintf(location->addresses, sizeof location->addresses, "%s,%s", local, location->am_address);
    return location->addresses;
}

/* Where there is no sharp_slurm.conf, as on a configless node, the plugin's line has the settings.
 */
static void read_settings(struct daemon_location *location)
{
    char buffer[PATH_MAX];
    const char *path = site_locate(NULL, buffer);
    struct strlist arguments = {0};

    if (!path && access(SITE_FILE_INSTALLED, F_OK) < 0)
        site_plugin_arguments(&arguments);
    for (size_t i = 0; i < arguments.count; i++)
        if (!strncmp(arguments.items[i], "conf=", 5))
            path = arguments.items[i] + 5;
    setting_table_load(&table, location, path ? path : SITE_FILE_INSTALLED, ignore, NULL);
    for (size_t i = 0; i < arguments.count; i++)
        setting_assign(&table, location, arguments.items[i], NULL);
    strlist_free(&arguments);
}

struct client daemon_locate(struct daemon_location *location, const char *address,
                            const char *munge_socket)
{
    read_settings(location);
    return (struct client){
        .address = address ? address : default_address(location),
        .munge_socket = munge_socket ? munge_socket : location->munge_socket,
        .slurm_conf = location->slurm_conf,
        .am_user = location->am_user,
        .silence_ms = SILENCE_MS,
    };
}

void daemon_location_free(struct daemon_location *location)
{
    setting_table_free(&table, location);
}
