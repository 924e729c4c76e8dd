/* Which sharp_an hosts which switch. */
#include <stdlib.h>

#include "am/driver/soft/private.h"
#include "common/number.h"
#include "soft/protocol/frame.h"

enum {
    MAX_PROCESSES = 256,
    MAX_MAPPED = 100000,
};

static struct channel *find_by_address(const struct soft *soft, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < soft->channel_count; i++)
        if (!strcmp(soft->channels[i].endpoint.text, endpoint->text))
            return &soft->channels[i];
    return NULL;
}

static int add_channels(struct soft *soft, const struct strlist *addresses, struct error *error)
{
    if (addresses->count == 0 || addresses->count > MAX_PROCESSES)
        return fail(error, "give from 1 to %d addresses", MAX_PROCESSES);
    if (!(soft->channels = calloc(addresses->count, sizeof *soft->channels)) ||
        !(soft->reported_silent = calloc(addresses->count, sizeof *soft->reported_silent)))
        return fail_memory(error);
    for (size_t i = 0; i < addresses->count; i++) {
        struct endpoint *endpoint = &soft->channels[i].endpoint;
        if (endpoint_parse(addresses->items[i], true, endpoint, error) < 0)
            return -1;
        if (find_by_address(soft, endpoint))
            return fail(error, "%s is there twice", endpoint->text);
        soft->channel_count++;
    }
    return 0;
}

static int by_guid(const void *a, const void *b)
{
    const struct mapped_switch *left = a, *right = b;

    return (left->guid > right->guid) - (left->guid < right->guid);
}

static int map_line(struct soft *soft, char *line, struct error *error)
{
    char *rest, *guid = strtok_r(line, " \t,", &rest), *address = strtok_r(NULL, " \t,", &rest);
    struct mapped_switch *entry = &soft->map[soft->map_count];
    struct endpoint endpoint;

    if (!guid)
        return 0;
    if (!address || strtok_r(NULL, " \t,", &rest) || !guid_parse(guid, &entry->guid))
        return fail(error, "expected a switch's GUID and an address");
    if (soft->map_count == MAX_MAPPED)
        return fail(error, "more than %d switches", MAX_MAPPED);
    if (endpoint_parse(address, true, &endpoint, error) < 0)
        return -1;
    if (!(entry->channel = find_by_address(soft, &endpoint)))
        return fail(error, "%s is not among soft_an_addresses", address);
    soft->map_count++;
    return 0;
}

static int read_map(struct soft *soft, struct textfile *file, struct error *error)
{
    struct error cause;

    if (!(soft->map = calloc(MAX_MAPPED + 1, sizeof *soft->map)))
        return fail_memory(error);
    for (char *line; (line = textfile_next(file));) {
        line[strcspn(line, "#")] = '\0';
        if (map_line(soft, line, &cause) < 0)
            return textfile_fail(file, error, "%s", cause.text);
    }
    qsort(soft->map, soft->map_count, sizeof *soft->map, by_guid);
    for (const struct mapped_switch *at = soft->map + 1; at < soft->map + soft->map_count; at++)
        if (at->guid == at[-1].guid && at->channel != at[-1].channel)
            return fail(error, "%s gives switch " GUID_FORMAT " two addresses", file->name,
                        at->guid);
    return 0;
}

int directory_read(struct soft *soft, struct error *error)
{
    const char *text = soft->settings->soft_an_addresses, *path = soft->settings->soft_an_map_file;
    struct strlist addresses = {0};
    struct textfile file;
    int result = text && strlist_split(&addresses, text, ", \t") < 0
                     ? fail_memory(error)
                     : add_channels(soft, &addresses, error);

    strlist_free(&addresses);
    if (result < 0)
        return fail(error, "soft_an_addresses: %s", error->text);
    if (!path)
        return 0;
    if (textfile_open(&file, path, error) < 0)
        return -1;
    result = read_map(soft, &file, error);
    textfile_close(&file);
    return result;
}

struct channel *directory_find(const struct soft *soft, uint64_t switch_guid)
{
    struct mapped_switch key = {.guid = switch_guid};
    const struct mapped_switch *entry =
        soft->map ? bsearch(&key, soft->map, soft->map_count, sizeof key, by_guid) : NULL;

    return entry ? entry->channel : &soft->channels[mix_bits(switch_guid) % soft->channel_count];
}
