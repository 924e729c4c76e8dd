#include "cmd/locate.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/settings/table.h"
#include "common/site_file.h"
#include "common/wire/protocol.h"

enum {
    SILENCE_MS = 5000
};

static const struct setting rows[] = {
    SETTING_ROW(struct daemon_location, am_address, TEXT, "", "")
        SETTING_ROW(struct daemon_location, controller_am_address, TEXT, "", "")
            SETTING_ROW(struct daemon_location, munge_socket, TEXT, "", "")};
static const struct setting_table table = {rows, COUNT_OF(rows)};

/* The rest of that file is for Slurm's side to check. */
static void ignore(const char *message)
{
    (void)message;
}

static const char *default_address(const struct daemon_location *location)
{
    const char *variable = getenv("SHARP_AM_ADDRESS"), *local = location->controller_am_address;

    if (variable && *variable)
        return variable;
    if (local && *local == '/' && access(local, F_OK) == 0)
        return local;
    if (location->am_address && access(PROTOCOL_DEFAULT_SOCKET, F_OK) < 0)
        return location->am_address;
    return PROTOCOL_DEFAULT_SOCKET;
}

struct client daemon_locate(struct daemon_location *location, const char *address,
                            const char *munge_socket)
{
    char buffer[PATH_MAX];
    const char *path = site_locate(NULL, buffer);

    setting_table_load(&table, location, path ? path : SITE_FILE_INSTALLED, ignore, NULL);
    return (struct client){
        .address = address ? address : default_address(location),
        .munge_socket = munge_socket ? munge_socket : location->munge_socket,
        .silence_ms = SILENCE_MS,
    };
}

void daemon_location_free(struct daemon_location *location)
{
    setting_table_free(&table, location);
}
