#include "am/driver/ufm/names.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/textfile.h"
#include "common/whole_file.h"

/* No '_', which ends a prefix: so none is the start of another. */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

enum {
    SUFFIX_DIGITS = 8 /* at the end of a grant's id */
};

int pkey_pool_parse(const char *text, struct pkey_pool *pool, struct error *error)
{
    char first[32] = "";

    *pool = (struct pkey_pool){0};
    if (!text)
        return 0;
    bool fits = (size_t)snprintf(first, sizeof first, "%s", text) < sizeof first;
    char *last = strchr(first, '-');
    if (last)
        *last++ = '\0';
    if (fits && pkey_parse(text_trim(first), &pool->first) &&
        pkey_parse(text_trim(last ? last : first), &pool->last) && pool->first <= pool->last &&
        pool->last < PKEY_DEFAULT)
        return 0;
    return fail(error, "ufm_pkey_pool must be a range within 0x1-0x7ffe, not '%.60s'", text);
}

bool pkey_pool_has(const struct pkey_pool *pool, uint16_t pkey)
{
    return pool->first && pool->first <= pkey && pkey <= pool->last;
}

int ufm_prefix_set(char prefix[UFM_MAX_PREFIX + 1], const char *text, struct error *error)
{
    size_t length = strspn(text, NAME_CHARACTERS);

    if (!length || length > UFM_MAX_PREFIX || text[length])
        return fail(error, "ufm_id_prefix must be 1 to %d letters, digits and dashes",
                    UFM_MAX_PREFIX);
    memcpy(prefix, text, length + 1);
    return 0;
}

static int make_up_prefix(const char *path, struct error *error)
{
    char line[UFM_MAX_PREFIX + 2];
    uint32_t random;

    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return fail(error, "no random numbers");
    snprintf(line, sizeof line, "sharp%08x\n", random);
    return whole_file_write(path, line, strlen(line), 0600, error);
}

int ufm_prefix_load(char prefix[UFM_MAX_PREFIX + 1], const char *directory, struct error *error)
{
    char path[PATH_MAX];
    struct textfile file;

    snprintf(path, sizeof path, "%s/ufm_id_prefix", directory);
    if (access(path, F_OK) < 0 && errno == ENOENT && make_up_prefix(path, error) < 0)
        return -1;
    if (textfile_open(&file, path, error) < 0)
        return -1;
    const char *line = textfile_next(&file);
    int result = ufm_prefix_set(prefix, line ? line : "", error);
    textfile_close(&file);
    return result < 0 ? fail(error, "%s: %s", path, error->text) : 0;
}

/* FNV-1a, with the text's end. Names in UFM depend on it, so it must never change. */
static uint32_t hash_text(uint32_t hash, const char *text)
{
    for (size_t i = 0; i <= strlen(text); i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    return hash;
}

void ufm_prefix_derive(char prefix[UFM_MAX_PREFIX + 1], const char *setting, const char *cluster,
                       const char *controller)
{
    uint32_t hash = 2166136261U;

    if (!setting)
        setting = "sharp";
    hash = hash_text(hash, setting);
    hash = hash_text(hash, cluster);
    hash = hash_text(hash, controller);
    snprintf(prefix, UFM_MAX_PREFIX + 1, "%.15s-%08x", setting, hash);
}

void ufm_name_reservation(const char *prefix, const char *grant_id, char name[UFM_NAME_SIZE])
{
    snprintf(name, UFM_NAME_SIZE, "%s_%s", prefix, grant_id);
    for (char *at = name + strlen(prefix) + 1; *at; at++)
        if (!strchr(NAME_CHARACTERS, *at))
            *at = '-';
}

void ufm_name_pkey(const char *prefix, uint16_t pkey, char name[UFM_NAME_SIZE])
{
    snprintf(name, UFM_NAME_SIZE, "%s_%04x", prefix, pkey);
}

bool ufm_name_is_of_grant(const char *grant_id, const struct listed *entry)
{
    size_t length = strspn(entry->name, NAME_CHARACTERS);
    char prefix[UFM_MAX_PREFIX + 1], expected[UFM_NAME_SIZE];

    if (!length || length > UFM_MAX_PREFIX)
        return false;
    snprintf(prefix, sizeof prefix, "%.*s", (int)length, entry->name);
    ufm_name_reservation(prefix, grant_id, expected);
    return !strcmp(entry->name, expected);
}

bool ufm_name_is_ours(const char *prefix, const struct listed *entry)
{
    size_t length = strlen(prefix);
    char expected[UFM_NAME_SIZE];

    if (!length || strncmp(entry->name, prefix, length) || entry->name[length] != '_')
        return false;
    if (entry->pkey) {
        ufm_name_pkey(prefix, entry->pkey, expected);
        return !strcmp(entry->name, expected);
    }
    const char *id = entry->name + length + 1, *suffix = strrchr(id, '-');
    return strlen(entry->name) < UFM_NAME_SIZE && !id[strspn(id, NAME_CHARACTERS)] && suffix &&
           strlen(suffix + 1) == SUFFIX_DIGITS &&
           strspn(suffix + 1, "0123456789abcdef") == SUFFIX_DIGITS;
}
