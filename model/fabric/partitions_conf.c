/*
 * NAME=PKEY,FLAG,...: MEMBER,...; where the members may go on over several lines. Words may be cut
 * short and numbers are C's, as in OpenSM: to read it otherwise would give ports to other tenants
 * than the fabric does.
 */
#include "model/fabric/partitions_conf.h"

#include "common/textfile.h"
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    struct pkey_table *table;
    struct partition *partition; /* NULL between definitions */
    bool full_by_default, index0;
    uint16_t last_generated;
};

struct item {
    const char *key, *value; /* the value is NULL if there is no '=' */
};

static struct item next_item(char **rest)
{
    char *value = strsep(rest, ","), *key = strsep(&value, "=");

    return (struct item){text_trim(key), value ? text_trim(value) : NULL};
}

static bool abbreviates(const char *text, const char *word)
{
    return !strncmp(text, word, strlen(text));
}

static bool means_full(const char *membership)
{
    return abbreviates(membership, "full") || abbreviates(membership, "both");
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, 0);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

/* A definition without a PKey adds to the partition of its name, or takes the next free one. */
static uint16_t pkey_for_name(struct reader *reader, const char *name)
{
    for (size_t i = 0; *name && i < reader->table->count; i++)
        if (!strncmp(reader->table->partitions[i].name, name, PARTITION_NAME_SIZE - 1))
            return reader->table->partitions[i].pkey;
    if (!strcmp(name, "Default"))
        return PKEY_DEFAULT;
    while (reader->last_generated < PKEY_DEFAULT - 1)
        if (!pkey_table_find(reader->table, ++reader->last_generated))
            return reader->last_generated;
    return PKEY_NONE;
}

static void read_flag(struct reader *reader, struct item flag)
{
    if (!*flag.key)
        return;
    if (abbreviates(flag.key, "ipoib"))
        reader->partition->ip_over_ib = true;
    else if (abbreviates(flag.key, "defmember") && flag.value)
        reader->full_by_default = means_full(flag.value);
    else if (!strcmp(flag.key, "indx0"))
        reader->index0 = true;
}

static int read_header(struct reader *reader, char *rest, struct error *error)
{
    struct item head = next_item(&rest);
    uint64_t number = 0;

    if (!head.value && isdigit((unsigned char)*head.key))
        head = (struct item){"", head.key};
    if (head.value && (!parse_number(head.value, &number) || number > UINT16_MAX))
        return fail(error, "\"%.40s\" is not a PKey, which is a number up to 0xffff", head.value);
    uint16_t pkey = number & PKEY_DEFAULT ? (uint16_t)number : pkey_for_name(reader, head.key);
    if (pkey == PKEY_NONE)
        return fail(error, "no PKey is left for partition \"%.40s\"", head.key);
    if (!(reader->partition = pkey_table_add(reader->table, pkey)))
        return fail_memory(error);
    if (!*reader->partition->name)
        snprintf(reader->partition->name, PARTITION_NAME_SIZE, "%s", head.key);
    reader->full_by_default = reader->index0 = false;
    while (rest)
        read_flag(reader, next_item(&rest));
    return 0;
}

static int read_member(struct reader *reader, struct item item, struct error *error)
{
    /* ALL_VCAS, of NVIDIA's subnet manager, stands for the virtual ports. */
    static const char *const no_adapters[] = {"NONE", "ALL_SWITCHES", "ALL_ROUTERS", "SELF",
                                              "ALL_VCAS"};
    struct partition *partition = reader->partition;
    struct pkey_member member = {
        .full = item.value ? means_full(item.value) : reader->full_by_default,
        .index0 = reader->index0,
    };

    if (*item.key && abbreviates(item.key, "ALL_CAS")) {
        partition->everyone = member.full ? MEMBER_FULL : MEMBER_LIMITED;
        partition->member_count = 0; /* the later word wins */
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(no_adapters); i++)
        if (abbreviates(item.key, no_adapters[i]))
            return 0;
    if (!parse_number(item.key, &member.guid) || !member.guid)
        return fail(error, "\"%.40s\" is not a port GUID, ALL or SELF%s", item.key,
                    item.value ? "; is a ';' missing before it?" : "");
    if (partition_join(partition, member) < 0)
        return fail_memory(error);
    if (partition->member_count > PARTITION_MAX_MEMBERS)
        return fail(error, "a partition has at most %d ports", PARTITION_MAX_MEMBERS);
    return 0;
}

/* What stands between a line's ends and semicolons. */
static int read_piece(struct reader *reader, char *rest, struct error *error)
{
    if (!*rest)
        return 0;
    if (!reader->partition) {
        char *header = strsep(&rest, ":");
        if (!rest)
            return fail(error, "expected a partition, as NAME=PKEY: MEMBERS; not \"%.40s\"",
                        header);
        if (read_header(reader, header, error) < 0)
            return -1;
    }
    while (rest) {
        struct item item = next_item(&rest);
        if (!strcmp(item.key, "mgid")) /* a multicast group, whose flags follow */
            break;
        if (read_member(reader, item, error) < 0)
            return -1;
    }
    return 0;
}

static int read_lines(struct textfile *file, struct pkey_table *table, struct error *error)
{
    struct reader reader = {.table = table};

    for (char *line; (line = textfile_next(file));) {
        line[strcspn(line, "#")] = '\0';
        while (line) {
            if (read_piece(&reader, text_trim(strsep(&line, ";")), error) < 0) {
                textfile_locate(file, error);
                return -1;
            }
            if (line)
                reader.partition = NULL;
        }
    }
    return table->count ? 0 : fail(error, "%s defines no partition", file->name);
}

static int read_and_close(struct textfile *file, struct pkey_table *table, struct error *error)
{
    int result = read_lines(file, table, error);

    if (result < 0)
        pkey_table_free(table);
    textfile_close(file);
    return result;
}

int partitions_load(const char *path, struct pkey_table *table, struct error *error)
{
    struct textfile file;

    return textfile_open(&file, path, error) < 0 ? -1 : read_and_close(&file, table, error);
}

int partitions_from_text(const char *name, const char *bytes, size_t count,
                         struct pkey_table *table, struct error *error)
{
    struct textfile file;

    if (textfile_from_bytes(&file, name, bytes, count, error) < 0)
        return -1;
    return read_and_close(&file, table, error);
}
