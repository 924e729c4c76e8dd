#include "am/fabric/guid_file.h"

#include <string.h>
#include <strings.h>

#include "am/fabric/array.h"
#include "am/fabric/scan.h"
#include "common/number.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define SEPARATORS " \t,;="

/* Without 0x or H-, a GUID must be long enough not to be a host's name, such as c01. */
static bool scan_guid(char **cursor, struct guid_entry *entry)
{
    enum {
        SHORTEST_BARE_GUID = 12
    };
    char *at = *cursor;
    bool quoted = scan_literal(&at, "\"");
    bool marked = scan_literal(&at, "H-") || scan_literal(&at, "S-") || !strncasecmp(at, "0x", 2);
    const char *digits = strncasecmp(at, "0x", 2) ? at : at + 2;

    if (!scan_hex(&at, &entry->guid))
        return false;
    entry->digits = (int)(at - digits);
    if ((!marked && entry->digits < SHORTEST_BARE_GUID) || (quoted && !scan_literal(&at, "\"")) ||
        !strchr(SEPARATORS "#\":", *at))
        return false;
    *cursor = at + strspn(at, SEPARATORS ":");
    return true;
}

static const char *cut_name(char *at)
{
    bool quoted = scan_literal(&at, "\"");
    char *end = strchrnul(at, quoted ? '"' : '#');

    if (quoted && !*end)
        return NULL;
    *end = '\0';
    /* A spreadsheet's columns: no host's name has a comma. */
    for (char *mark = at; !quoted && (mark = strpbrk(mark, ",;"));)
        *mark = ' ';
    return text_make_printable(text_trim(at));
}

static bool parse_entry(char *line, struct guid_entry *entry)
{
    char *at = line;

    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    if (scan_guid(&at, entry)) {
        entry->name = cut_name(at);
        return entry->name != NULL;
    }
    char *name_end = line + strcspn(line, SEPARATORS ":");
    at = name_end + strspn(name_end, SEPARATORS ":");
    if (!scan_guid(&at, entry) || (*at && *at != '#'))
        return false;
    *name_end = '\0';
    entry->name = cut_name(line);
    return entry->name != NULL;
}

/* Such as "guid,host". Nothing in it can be a GUID that was mistyped. */
static bool is_heading(const char *line)
{
    return strcasestr(line, "guid") && !strpbrk(line, "0123456789");
}

static bool says_nothing(const struct guid_file *file, const char *line)
{
    return !line[strspn(line, SEPARATORS)] || *line == '#' || (!file->count && is_heading(line));
}

static int add_entry(struct guid_file *file, char *line, bool needs_names, struct error *error)
{
    struct guid_entry entry = {.line = file->text.line};

    if (!parse_entry(line, &entry) || (needs_names && !*entry.name))
        return textfile_fail(&file->text, error, "expected a GUID%s",
                             needs_names ? " and a name, as 0x0002c90300080e84 \"n1 mlx5_0\""
                                         : ", as 0x0002c90300080e84");
    if (!strncasecmp(entry.name, "0x", 2) || strspn(entry.name, HEX_DIGITS) >= 16)
        return textfile_fail(&file->text, error, "expected one GUID a line");
    if (strlen(entry.name) > GUID_FILE_MAX_NAME)
        return textfile_fail(&file->text, error, "the name is longer than %d bytes",
                             GUID_FILE_MAX_NAME);
    if (file->count == GUID_FILE_MAX_ENTRIES)
        return textfile_fail(&file->text, error, "more than %d GUIDs", GUID_FILE_MAX_ENTRIES);
    struct guid_entry *entries =
        array_make_room(file->entries, file->count, &file->capacity, sizeof entry);
    if (!entries)
        return fail_memory(error);
    file->entries = entries;
    entries[file->count++] = entry;
    return 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct guid_entry *a = left, *b = right;

    return a->guid != b->guid ? order_of(a->guid, b->guid) : order_of(a->line, b->line);
}

static int drop_repeats(struct guid_file *file, bool needs_names, struct error *error)
{
    size_t kept = 0;

    for (size_t i = 0; i < file->count; i++) {
        const struct guid_entry *entry = &file->entries[i];
        const struct guid_entry *last = kept ? &file->entries[kept - 1] : NULL;
        if (!last || last->guid != entry->guid)
            file->entries[kept++] = *entry;
        else if (needs_names && strcasecmp(last->name, entry->name))
            return fail(error, "%s:%u: " GUID_FORMAT " is \"%s\" here, but \"%s\" on line %u",
                        file->text.name, entry->line, entry->guid, entry->name, last->name,
                        last->line);
    }
    file->count = kept;
    return 0;
}

int guid_file_read(struct guid_file *file, const char *path, bool needs_names, struct error *error)
{
    *file = (struct guid_file){0};
    if (!path || !*path)
        return 0;
    if (textfile_open(&file->text, path, error) < 0)
        return -1;
    for (char *line; (line = textfile_next(&file->text));)
        if (!says_nothing(file, line) && add_entry(file, line, needs_names, error) < 0)
            return -1;
    array_sort(file->entries, file->count, sizeof *file->entries, compare_entries);
    return drop_repeats(file, needs_names, error);
}

const struct guid_entry *guid_file_find(const struct guid_file *file, uint64_t guid)
{
    uint32_t index = array_find_guid(file->entries, file->count, sizeof *file->entries, guid);

    return index == UINT32_MAX ? NULL : &file->entries[index];
}

void guid_file_free(struct guid_file *file)
{
    textfile_close(&file->text);
    free(file->entries);
    *file = (struct guid_file){0};
}
