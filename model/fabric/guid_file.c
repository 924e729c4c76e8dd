#include "model/fabric/guid_file.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/fields.h"
#include "common/number.h"
#include "model/fabric/array.h"
#include "model/fabric/scan.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define DELIMITERS ",;\t|"
#define SEPARATORS DELIMITERS " ="

enum {
    GUID_DIGITS = 16,
    SHORTEST_BARE_GUID = 12, /* so that a host's name, such as c01, is none */
    IPOIB_ADDRESS_BYTES = 20,
    MAX_ITEMS = 256, /* GUIDs on a line, and columns */
};

enum column {
    COLUMN_OTHER,
    COLUMN_GUID,
    COLUMN_HOST,
    COLUMN_ADAPTER,
};

struct reading {
    struct guid_file *file;
    bool needs_names;
    /* From the heading. Without one, column_count is 0. */
    enum column columns[MAX_ITEMS];
    size_t column_count;
    char delimiter;
    bool has_rows;
};

/* What one line says. */
struct row {
    struct guid_entry guids[MAX_ITEMS];
    size_t guid_count;
    char name[GUID_FILE_MAX_NAME + 2]; /* a byte too long, so that a cut shows */
    unsigned words, words_before_guid;
    bool has_surplus;
};

/* 0002:c903:0008:0e84 as sysfs has it, 00:02:c9:03:00:08:0e:84, or an IPoIB address that ends so.
 */
static bool parse_groups(const char *text, size_t length, uint64_t *guid)
{
    size_t width = strspn(text, HEX_DIGITS), digits = 0;

    if (width != 2 && width != 4)
        return false;
    for (size_t i = 0; i < length; i++) {
        bool is_mark = i % (width + 1) == width;
        if (is_mark ? text[i] != text[width] : !isxdigit((unsigned char)text[i]))
            return false;
        if (!is_mark) {
            *guid = *guid << 4 |
                    (uint64_t)(isdigit((unsigned char)text[i]) ? text[i] - '0'
                                                               : (text[i] | 0x20) - 'a' + 10);
            digits++;
        }
    }
    return (length + 1) % (width + 1) == 0 &&
           (digits == GUID_DIGITS || digits == (size_t)2 * IPOIB_ADDRESS_BYTES);
}

/* A port's GID is its subnet's prefix, then its GUID. */
static bool parse_gid(const char *text, size_t length, uint64_t *guid)
{
    char copy[INET6_ADDRSTRLEN];
    uint8_t bytes[16];

    if (length >= sizeof copy || strncasecmp(text, "fe", 2))
        return false;
    snprintf(copy, sizeof copy, "%.*s", (int)length, text);
    if (inet_pton(AF_INET6, copy, bytes) != 1)
        return false;
    for (size_t i = 8; i < sizeof bytes; i++)
        *guid = *guid << 8 | bytes[i];
    return true;
}

/* Whether a number of two or four digits goes on in groups, as 0x0002:c903 or 0x0002 c903 do. */
static bool is_first_group(const char *end, int digits)
{
    return (digits == 2 || digits == 4) && *end && strchr(": ", *end) &&
           strspn(end + 1, HEX_DIGITS) == (size_t)digits && strchr(": ", end[1 + digits]) &&
           (*end == ':' || end[1 + digits]);
}

/* After a line's first GUID a short H-1 or a dozen digits is a name, unless it starts with 0x. */
static bool scan_guid(char **cursor, bool is_first, struct guid_entry *entry)
{
    char *at = *cursor;
    bool quoted = scan_literal(&at, "\"");
    bool has_kind = scan_literal(&at, "H-") || scan_literal(&at, "S-");
    bool has_base = !strncasecmp(at, "0x", 2);
    char *digits = has_base ? at + 2 : at;
    size_t length = strspn(digits, HEX_DIGITS ":-");

    length -= length && digits[length - 1] == ':';
    entry->digits = GUID_DIGITS;
    if (parse_groups(digits, length, &entry->guid) || parse_gid(digits, length, &entry->guid)) {
        at = digits + length;
    } else if (!isxdigit((unsigned char)*digits) || !scan_hex(&at, &entry->guid)) {
        return false;
    } else {
        entry->digits = (int)(at - digits);
        bool is_marked = has_base || (has_kind && is_first);
        if ((!is_marked && entry->digits < SHORTEST_BARE_GUID + !is_first) ||
            is_first_group(at, entry->digits))
            return false;
    }
    if ((quoted && !scan_literal(&at, "\"")) || !strchr(SEPARATORS "#\":", *at))
        return false;
    *cursor = at + (*at == ':');
    return true;
}

/* A GUID that was mistyped, or that a spreadsheet rounded to 2.00E+14, must not pass for a name. */
static bool is_damaged_guid(const char *word, size_t length)
{
    size_t hex = 0;

    for (size_t i = 0; i < length; i++)
        hex += isxdigit((unsigned char)word[i]) != 0;
    if (length >= 2 && !strncasecmp(word, "0x", 2))
        return true;
    if (length >= 2 && (!strncmp(word, "H-", 2) || !strncmp(word, "S-", 2)))
        return hex > SHORTEST_BARE_GUID;
    return length && isdigit((unsigned char)*word) &&
           (hex > SHORTEST_BARE_GUID || memmem(word, length, "E+", 2));
}

static int add_words(struct reading *reading, struct row *row, const char *text, size_t length,
                     bool quoted, struct error *error)
{
    size_t used = strlen(row->name);
    unsigned before = row->words;

    if (is_damaged_guid(text, length))
        return textfile_fail(&reading->file->text, error,
                             "expected a GUID, as 0x0002c90300080e84, not \"%.*s\"%s",
                             length > 64 ? 64 : (int)length, text,
                             memmem(text, length, "E+", 2)
                                 ? ": a spreadsheet has rounded it; format that column as text"
                                 : "");
    for (size_t i = 0; i < length; i++)
        row->words += text[i] != ' ' && (i == 0 || text[i - 1] == ' ');
    if (row->words > before)
        snprintf(row->name + used, sizeof row->name - used, "%s%.*s", used ? " " : "",
                 (int)(length < sizeof row->name ? length : sizeof row->name), text);
    /* One text in quotes is a node's description, which may say anything after the adapter. */
    row->has_surplus |= row->words > 2 && row->words > before && (before || !quoted);
    return 0;
}

/* A word ends before a colon only where a GUID or nothing follows that, as in n1:0x12. */
static size_t word_length(char *word)
{
    size_t length = strcspn(word, SEPARATORS "#\"");
    char *colon = memchr(word, ':', length), *after = colon ? colon + 1 : NULL;

    if (colon && colon > word &&
        (after == word + length || scan_guid(&after, true, &(struct guid_entry){0})))
        return (size_t)(colon - word);
    return length;
}

static int fail_to_read(struct reading *reading, struct error *error)
{
    return textfile_fail(&reading->file->text, error, "expected a GUID%s",
                         reading->needs_names ? " and a name, as 0x0002c90300080e84 \"n1 mlx5_0\""
                                              : ", as 0x0002c90300080e84");
}

/* Every item, up to a comment, is either a GUID or part of the name. */
static int read_items(struct reading *reading, char *at, struct row *row, struct error *error)
{
    while (*(at += strspn(at, SEPARATORS)) && *at != '#') {
        struct guid_entry entry = {0};
        if (scan_guid(&at, !row->guid_count, &entry)) {
            if (row->guid_count == MAX_ITEMS)
                return textfile_fail(&reading->file->text, error, "more than %d GUIDs on a line",
                                     MAX_ITEMS);
            if (!row->guid_count)
                row->words_before_guid = row->words;
            row->guids[row->guid_count++] = entry;
            continue;
        }
        bool quoted = *at == '"';
        size_t length = quoted ? strcspn(++at, "\"") : word_length(at);
        if (quoted && !at[length])
            return fail_to_read(reading, error);
        if (add_words(reading, row, at, length, quoted, error) < 0)
            return -1;
        at += length + (quoted || at[length] == ':');
    }
    return 0;
}

/* Cuts the next cell off a row, without its quotes. NULL after the last. */
static char *next_cell(char **cursor, char delimiter)
{
    char *cell = field_cut(cursor, (char[]){delimiter, '\0'}, true);

    if (!cell)
        return NULL;
    for (char *quote = cell; (quote = strchr(quote, '"'));)
        *quote = ' ';
    return text_trim(cell);
}

static int read_cells(struct reading *reading, char *line, struct row *row, struct error *error)
{
    const char *names[COLUMN_ADAPTER + 1] = {"", "", "", ""};
    size_t index = 0;

    for (char *cell; (cell = next_cell(&line, reading->delimiter)) && *cell != '#'; index++) {
        if (index >= reading->column_count && *cell)
            return textfile_fail(&reading->file->text, error,
                                 "\"%.64s\" is in column %zu, and the heading names only %zu", cell,
                                 index + 1, reading->column_count);
        enum column column = *cell ? reading->columns[index] : COLUMN_OTHER;
        names[column] = cell;
        if (column == COLUMN_GUID && read_items(reading, cell, row, error) < 0)
            return -1;
        if (row->words)
            return textfile_fail(&reading->file->text, error,
                                 "expected a GUID in column %zu, not \"%.64s\"", index + 1, cell);
    }
    /* An adapter's name with no host would be taken for the host's. */
    for (enum column column = COLUMN_HOST; *names[COLUMN_HOST] && column <= COLUMN_ADAPTER;
         column++)
        if (add_words(reading, row, names[column], strlen(names[column]), true, error) < 0)
            return -1;
    row->words_before_guid = row->words;
    return 0;
}

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts && !strcasestr(text, *parts))
        parts++;
    return *parts != NULL;
}

/* Sets *rank higher for a title that is surer to be the column of its kind. */
static enum column column_titled(const char *title, int *rank)
{
    static const char *const others[] = {"switch", "leaf",  "peer", "remote",
                                         "system", "sysim", NULL};
    static const char *const adapters[] = {"adapter", "hca", "device", "interface", "nic", NULL};
    static const char *const hosts[] = {"node", "server", "machine", "descr", NULL};
    static const char *const details[] = {"type", "model", "count", "id", "ip", "rack", NULL};

    *rank = 1;
    if (strcasestr(title, "guid")) {
        *rank = has_any(title, others) ? 1 : strcasestr(title, "port") ? 3 : 2;
        return COLUMN_GUID;
    }
    if (has_any(title, others) || (has_any(title, details) && !strcasestr(title, "descr")))
        return COLUMN_OTHER;
    if (has_any(title, adapters) || !strcasecmp(title, "ca") || !strcasecmp(title, "dev"))
        return COLUMN_ADAPTER;
    *rank = strcasestr(title, "host") ? 3 : has_any(title, hosts) ? 2 : 1;
    return *rank > 1 || !strcasecmp(title, "name") ? COLUMN_HOST : COLUMN_OTHER;
}

/* Such as "guid,rack,host". Nothing in it can be a GUID that was mistyped. */
static bool is_heading(const char *line)
{
    for (const char *at = line; *at; at++)
        if (isdigit((unsigned char)at[0]) && (isxdigit((unsigned char)at[1]) || at[1] == 'x'))
            return false;
    return strcasestr(line, "guid") != NULL;
}

/* Keeps the surest columns: all such of GUIDs, and one each for the host and the adapter. */
static void choose_columns(struct reading *reading, char *line, size_t counts[COLUMN_ADAPTER + 1])
{
    int ranks[MAX_ITEMS], best[COLUMN_ADAPTER + 1] = {0};
    const char *mark = strpbrk(line, DELIMITERS);
    size_t count = 0;

    reading->delimiter = *(mark ? mark : " ");
    for (char *title; count < MAX_ITEMS && (title = next_cell(&line, reading->delimiter));
         count++) {
        enum column column = reading->columns[count] = column_titled(title, &ranks[count]);
        best[column] = ranks[count] > best[column] ? ranks[count] : best[column];
    }
    for (size_t i = 0; i < count; i++) {
        enum column *column = &reading->columns[i];
        if (ranks[i] < best[*column] || (*column != COLUMN_GUID && counts[*column]))
            *column = COLUMN_OTHER;
        counts[*column]++;
    }
    reading->column_count = count;
}

/* One that is commented out counts only if it is plainly a heading, and not a sentence. */
static int read_heading(struct reading *reading, char *line, struct error *error)
{
    size_t counts[COLUMN_ADAPTER + 1] = {0};
    bool is_comment = *line == '#';
    bool is_prose = !strpbrk(line, DELIMITERS)
                        ? is_comment || (strcasestr(line, " guid") && !strstr(line, "  "))
                        : is_comment && strstr(line, ", ");

    if (is_prose)
        return 0;
    choose_columns(reading, line + is_comment, counts);
    bool is_clear = counts[COLUMN_GUID] && (counts[COLUMN_HOST] || !reading->needs_names);
    /* With one column beside the GUID there is nothing to choose, and a name may spill over. */
    bool has_choice = reading->column_count > 2 || counts[COLUMN_GUID] > 1;
    if (!is_clear && has_choice && !is_comment)
        return textfile_fail(&reading->file->text, error,
                             "the heading does not say which column is the host: call it \"host\"");
    if (!is_clear || !has_choice)
        reading->column_count = 0;
    return 0;
}

static int add_entry(struct guid_file *file, struct guid_entry entry, struct error *error)
{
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

static int read_row(struct reading *reading, char *line, struct error *error)
{
    struct guid_file *file = reading->file;
    size_t room = strlen(line) + 1;
    struct row row;

    row.guid_count = row.words = row.words_before_guid = 0;
    row.name[0] = '\0';
    row.has_surplus = false;
    bool has_cells = reading->column_count && (strchr(line, reading->delimiter) ||
                                               (reading->delimiter == ' ' && strchr(line, '\t')));
    if ((has_cells ? read_cells : read_items)(reading, line, &row, error) < 0)
        return -1;
    if (!row.guid_count && !(has_cells && (row.words || !reading->needs_names)))
        return row.words ? fail_to_read(reading, error) : 0;
    if (strlen(row.name) > GUID_FILE_MAX_NAME)
        return textfile_fail(&file->text, error, "the name is longer than %d bytes",
                             GUID_FILE_MAX_NAME);
    if (reading->needs_names && !row.words) /* OpenSM passes over such a line too */
        return 0;
    if (reading->needs_names && row.guid_count > 1 && (row.words > 1 || !row.words_before_guid))
        return textfile_fail(&file->text, error,
                             "expected one GUID a line, or a host and then its GUIDs");
    /* The name was made of parts of the line, so it fits there. */
    snprintf(line, room, "%s", row.name);
    for (size_t i = 0; i < row.guid_count; i++) {
        row.guids[i].name = text_replace_controls(text_trim(line));
        row.guids[i].line = file->text.line;
        row.guids[i].has_surplus = row.has_surplus;
        if (add_entry(file, row.guids[i], error) < 0)
            return -1;
    }
    return 0;
}

static int read_line(struct reading *reading, char *line, struct error *error)
{
    bool is_hint_for_excel = !strncmp(line, "sep=", 4) && strlen(line) <= 5;

    if (!line[strspn(line, SEPARATORS "\"")] || is_hint_for_excel)
        return 0;
    if (is_heading(line) && (*line != '#' || (!reading->has_rows && !reading->column_count)))
        return read_heading(reading, line, error);
    if (*line == '#')
        return 0;
    reading->has_rows = true;
    return read_row(reading, line, error);
}

/* textfile_next trims a line, and a row's empty first cells would go with its tabs. */
static char *next_line(struct reading *reading)
{
    struct textfile *text = &reading->file->text;
    char *start = text->text + (text->offset < text->length ? text->offset : 0);
    char *line = textfile_next(text);

    return line && *line && *line != '#' && reading->column_count && reading->delimiter == '\t'
               ? start
               : line;
}

static int compare_entries(const void *left, const void *right)
{
    const struct guid_entry *a = left, *b = right;

    return a->guid != b->guid ? order_of(a->guid, b->guid) : order_of(a->line, b->line);
}

/* Sorts, and keeps each GUID's first line. */
static int drop_repeats(struct guid_file *file, bool names_must_agree, struct error *error)
{
    size_t kept = 0;

    array_sort(file->entries, file->count, sizeof *file->entries, compare_entries);
    for (size_t i = 0; i < file->count; i++) {
        const struct guid_entry *entry = &file->entries[i];
        const struct guid_entry *last = kept ? &file->entries[kept - 1] : NULL;
        if (!last || last->guid != entry->guid)
            file->entries[kept++] = *entry;
        else if (names_must_agree && strcasecmp(last->name, entry->name))
            return fail(error, "%s:%u: " GUID_FORMAT " is \"%s\" here, but \"%s\" on line %u",
                        file->text.name, entry->line, entry->guid, entry->name, last->name,
                        last->line);
    }
    file->count = kept;
    return 0;
}

int guid_file_read(struct guid_file *file, const char *path, bool needs_names, struct error *error)
{
    struct reading reading = {.file = file, .needs_names = needs_names};

    *file = (struct guid_file){0};
    if (!path || !*path)
        return 0;
    if (textfile_open(&file->text, path, error) < 0)
        return -1;
    for (char *line; (line = next_line(&reading));)
        if (read_line(&reading, line, error) < 0)
            return -1;
    return drop_repeats(file, needs_names, error);
}

void guid_file_resolve(struct guid_file *file, const struct fabric *fabric)
{
    for (size_t i = 0; i < file->count; i++)
        file->entries[i].guid = fabric_whole_guid(fabric, file->entries[i].guid);
    drop_repeats(file, false, NULL);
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
