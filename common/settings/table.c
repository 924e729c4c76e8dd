#include "common/settings/table.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/json.h"
#include "common/log.h"
#include "common/number.h"
#include "common/strlist.h"
#include "common/tenant.h"

enum {
    MAX_KEY = 128,
    MAX_SLIPS = 2, /* letters added, dropped or changed, in a key that is still taken for ours */
};

static struct tenant_override *find_override(const struct tenant_limit *limit, const char *tenant)
{
    for (size_t i = 0; i < limit->override_count; i++)
        if (tenant_equal(limit->overrides[i].tenant, tenant))
            return &limit->overrides[i];
    return NULL;
}

const int64_t *tenant_limit_named(const struct tenant_limit *limit, const char *tenant)
{
    const struct tenant_override *override = find_override(limit, tenant);

    return override ? &override->limit : NULL;
}

int64_t tenant_limit_for(const struct tenant_limit *limit, const char *tenant)
{
    const struct tenant_override *override = find_override(limit, tenant);

    return override ? override->limit : limit->everyone;
}

static int set_limit(struct tenant_limit *limit, const char *tenant, int64_t number)
{
    number = number < 0 ? 0 : number;
    if (!tenant) {
        limit->everyone = number;
        return 0;
    }
    struct tenant_override *override = find_override(limit, tenant);
    if (!override) {
        override = reallocarray(limit->overrides, limit->override_count + 1, sizeof *override);
        if (!override)
            return -1;
        limit->overrides = override;
        override += limit->override_count;
        if (!(override->tenant = strdup(tenant)))
            return -1;
        limit->override_count++;
    }
    override->limit = number;
    return 0;
}

static int set_text(char **field, const char *value)
{
    char *copy = NULL;

    if (*value && strcasecmp(value, "(null)") && !(copy = strdup(value)))
        return -1;
    free(*field);
    *field = copy;
    return 0;
}

static bool parse_choice(const char *choices, const char *value, int *position)
{
    if (!*value)
        value = "(null)";
    for (int i = 0; *choices; i++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(value) && !strncasecmp(choices, value, length)) {
            *position = i;
            return true;
        }
        choices += length + (choices[length] == '|');
    }
    return false;
}

static bool parse_int(const struct setting *setting, const char *value, int64_t *number)
{
    char first[32];

    if (setting->first_of_list && strcspn(value, ",") < sizeof first) {
        snprintf(first, sizeof first, "%.*s", (int)strcspn(value, ","), value);
        value = text_trim(first);
    }
    return number_parse(value, setting->min, setting->max, number);
}

void setting_describe(const struct setting *setting, char *text, size_t size)
{
    if (setting->type == SETTING_BOOL)
        snprintf(text, size, "TRUE or FALSE");
    else if (setting->type == SETTING_CHOICE)
        snprintf(text, size, "one of %s", setting->choices);
    else if (setting->type == SETTING_TEXT)
        snprintf(text, size, "text, or (null) for none");
    else
        snprintf(text, size, "a number from %" PRId64 " to %" PRId64, setting->min, setting->max);
}

static int add_text(char **field, const char *value)
{
    char *both;

    if (asprintf(&both, "%s\n%s", *field, value) < 0)
        return -1;
    free(*field);
    *field = both;
    return 0;
}

static int set_value(const struct setting *setting, void *field, const char *tenant,
                     const char *value, struct error *error)
{
    struct error cause;
    int64_t number;

    if (setting->check && setting->check(value, &cause) < 0)
        return fail(error, "%s: %s", setting->name, cause.text);
    if (setting->repeats && *(char **)field && *value && strcasecmp(value, "(null)"))
        return add_text(field, value) < 0 ? fail_memory(error) : 0;
    if (setting->type == SETTING_TEXT)
        return set_text(field, value) < 0 ? fail_memory(error) : 0;
    if (setting->type == SETTING_LIMIT && parse_int(setting, value, &number))
        return set_limit(field, tenant, number) < 0 ? fail_memory(error) : 0;
    if ((setting->type == SETTING_BOOL && boolean_parse(value, field)) ||
        (setting->type == SETTING_INT && parse_int(setting, value, field)) ||
        (setting->type == SETTING_CHOICE && parse_choice(setting->choices, value, field)))
        return 0;
    setting_describe(setting, cause.text, sizeof cause.text);
    return fail(error, "%s must be %s, not \"%.60s\"", setting->name, cause.text, value);
}

/* Levenshtein's distance; both strings are shorter than MAX_KEY. */
static size_t distance(const char *a, const char *b)
{
    size_t row[MAX_KEY] = {0}, b_length = strlen(b);

    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replace = diagonal + (tolower((unsigned char)*a) != b[j - 1]);
            size_t shift = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replace < shift ? replace : shift;
        }
    }
    return row[b_length];
}

/* The setting that was most likely meant, or NULL. A tenant's name after the key is no part of it.
 */
static const struct setting *find_nearest(const struct setting_table *table, const char *key)
{
    const struct setting *nearest = NULL;
    size_t least = MAX_SLIPS + 1;
    size_t length = strcspn(key, ".");
    char name[MAX_KEY];

    if (length == 0 || length >= sizeof name)
        return NULL;
    snprintf(name, sizeof name, "%.*s", (int)length, key);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    for (size_t i = 0; i < table->count; i++) {
        size_t slips = distance(name, table->rows[i].name);
        /* A name that is cut short counts as a slip, however much is missing. */
        if (slips > MAX_SLIPS && !strncasecmp(name, table->rows[i].name, length))
            slips = MAX_SLIPS;
        if (slips < least) {
            least = slips;
            nearest = &table->rows[i];
        }
    }
    return nearest;
}

bool setting_is_near(const struct setting_table *table, const char *key)
{
    return find_nearest(table, key) != NULL;
}

static void report_unknown(const struct setting_table *table, const char *key, struct error *error)
{
    const struct setting *nearest = find_nearest(table, key);

    if (nearest)
        error_format(error, "unknown setting \"%.60s\" (did you mean %s?)", key, nearest->name);
    else
        error_format(error, "unknown setting \"%.60s\"", key);
}

static int find_setting(const struct setting_table *table, const char *key,
                        const struct setting **found, const char **tenant, struct error *error)
{
    size_t length = strcspn(key, ".");

    *tenant = key[length] ? key + length + 1 : NULL;
    for (size_t i = 0; i < table->count; i++) {
        const struct setting *setting = &table->rows[i];
        if (strlen(setting->name) != length || strncasecmp(setting->name, key, length))
            continue;
        if (*tenant && setting->type != SETTING_LIMIT)
            return fail(error, "%s cannot be set for one tenant", setting->name);
        if (*tenant && !**tenant)
            return fail(error, "%s needs a tenant's name after the dot", setting->name);
        *found = setting;
        return 0;
    }
    report_unknown(table, key, error);
    return SETTING_UNKNOWN;
}

int setting_set(const struct setting_table *table, void *values, const char *key, const char *value,
                struct error *error)
{
    const struct setting *setting;
    const char *tenant;
    int status = find_setting(table, key, &setting, &tenant, error);

    return status ? status
                  : set_value(setting, (char *)values + setting->offset, tenant, value, error);
}

int setting_override(const struct setting_table *table, void *values, const char *key,
                     const char *value, struct error *error)
{
    const struct setting *setting;
    const char *tenant;

    if (find_setting(table, key, &setting, &tenant, error) == 0 && setting->secret)
        return fail(error, "%s is a secret, and others can see a command line: put it in a file",
                    setting->name);
    return setting_set(table, values, key, value, error);
}

int setting_check_key(const char *value, struct error *error)
{
    if (!*value || !strcmp(value, "(null)") || guid_parse(value, &(uint64_t){0}))
        return 0;
    return fail(error, "it must be 1 to 16 hexadecimal digits, with or without 0x");
}

int setting_check_guid(const char *value, struct error *error)
{
    if (guid_parse(value, &(uint64_t){0}))
        return 0;
    return fail(error, "it must be 0 or a GUID, as 0x0002c90300080e85, not \"%.60s\"", value);
}

static void append_choice(struct buffer *value, const char *choices, int position)
{
    for (; position > 0; position--)
        choices += strcspn(choices, "|") + 1;
    buffer_append(value, choices, strcspn(choices, "|"));
}

int setting_get(const struct setting_table *table, const void *values, const char *key,
                struct buffer *value, struct error *error)
{
    const struct setting *setting;
    const char *tenant;
    int status = find_setting(table, key, &setting, &tenant, error);

    if (status)
        return status;
    const void *field = (const char *)values + setting->offset;
    if (setting->type == SETTING_BOOL)
        buffer_printf(value, "%s", *(const bool *)field ? "TRUE" : "FALSE");
    else if (setting->type == SETTING_INT)
        buffer_printf(value, "%" PRId64, *(const int64_t *)field);
    else if (setting->type == SETTING_CHOICE)
        append_choice(value, setting->choices, *(const int *)field);
    else if (setting->type == SETTING_LIMIT && tenant && !find_override(field, tenant))
        buffer_printf(value, "(null)");
    else if (setting->type == SETTING_LIMIT)
        buffer_printf(value, "%" PRId64, tenant_limit_for(field, tenant ? tenant : ""));
    else
        buffer_printf(value, "%s", *(char *const *)field ? *(char *const *)field : "(null)");
    return value->failed ? fail_memory(error) : 0;
}

int setting_assign(const struct setting_table *table, void *values, const char *assignment,
                   struct error *error)
{
    size_t length = strcspn(assignment, "=");

    if (!assignment[length] || length == 0)
        return fail(error, "\"%.60s\" is not KEY=VALUE", assignment);
    char *key = strndup(assignment, length);
    if (!key)
        return fail_memory(error);
    int result = setting_override(table, values, key, assignment + length + 1, error);
    free(key);
    return result;
}

int setting_table_init(const struct setting_table *table, void *values, struct error *error)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct setting *setting = &table->rows[i];
        if (set_value(setting, (char *)values + setting->offset, NULL, setting->initial, error) < 0)
            return -1;
    }
    return 0;
}

void setting_table_free(const struct setting_table *table, void *values)
{
    for (size_t i = 0; i < table->count; i++) {
        void *field = (char *)values + table->rows[i].offset;
        if (table->rows[i].type == SETTING_TEXT) {
            set_text(field, "");
        } else if (table->rows[i].type == SETTING_LIMIT) {
            struct tenant_limit *limit = field;
            for (size_t j = 0; j < limit->override_count; j++)
                free(limit->overrides[j].tenant);
            free(limit->overrides);
            *limit = (struct tenant_limit){0};
        }
    }
}

static const size_t field_sizes[] = {
    [SETTING_BOOL] = sizeof(SETTING_FIELD_BOOL),     [SETTING_INT] = sizeof(SETTING_FIELD_INT),
    [SETTING_CHOICE] = sizeof(SETTING_FIELD_CHOICE), [SETTING_TEXT] = sizeof(SETTING_FIELD_TEXT),
    [SETTING_LIMIT] = sizeof(SETTING_FIELD_LIMIT),
};

static bool agrees_on_overrides(const struct tenant_limit *a, const struct tenant_limit *b)
{
    for (size_t i = 0; i < a->override_count; i++)
        if (a->overrides[i].limit != tenant_limit_for(b, a->overrides[i].tenant))
            return false;
    return true;
}

bool setting_differs(const struct setting *setting, const void *a_values, const void *b_values)
{
    const void *a = (const char *)a_values + setting->offset;
    const void *b = (const char *)b_values + setting->offset;

    if (setting->type == SETTING_TEXT) {
        const char *a_text = *(char *const *)a, *b_text = *(char *const *)b;
        return a_text && b_text ? strcmp(a_text, b_text) != 0 : a_text != b_text;
    }
    if (setting->type == SETTING_LIMIT)
        return ((const struct tenant_limit *)a)->everyone !=
                   ((const struct tenant_limit *)b)->everyone ||
               !agrees_on_overrides(a, b) || !agrees_on_overrides(b, a);
    return memcmp(a, b, field_sizes[setting->type]) != 0;
}

void setting_swap(const struct setting *setting, void *a_values, void *b_values)
{
    char *a = (char *)a_values + setting->offset, *b = (char *)b_values + setting->offset;

    for (size_t i = 0; i < field_sizes[setting->type]; i++) {
        char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}

/* The last are a word processor's. */
static const struct quotes {
    const char *open, *close;
} quotes[] = {{"\"", "\""}, {"'", "'"}, {"\xe2\x80\x9c", "\xe2\x80\x9d"}};

static const struct quotes *opening_quotes(const char *value)
{
    for (const struct quotes *pair = quotes; pair < quotes + COUNT_OF(quotes); pair++)
        if (!strncmp(value, pair->open, strlen(pair->open)))
            return pair;
    return NULL;
}

/* Takes off quotes, and a comment that follows the value after white space. */
static char *bare_value(char *value)
{
    const struct quotes *pair = opening_quotes(value);
    char *close = pair ? strstr(value + strlen(pair->open), pair->close) : NULL;

    if (close) {
        const char *after = close + strlen(pair->close);
        char next = after[strspn(after, " \t")];
        if (!next || next == '#') {
            *close = '\0';
            return value + strlen(pair->open);
        }
    }
    for (char *at = value; *at; at++) {
        if (*at == '#' && (at == value || isspace((unsigned char)at[-1]))) {
            *at = '\0';
            break;
        }
    }
    return text_trim(value);
}

/*
 * In a line copied from a web page, no-break spaces stand round the key and the value. Those become
 * spaces. One inside the value stays, since the value may be a path.
 */
static char *blank_no_break_spaces(char *line)
{
    bool has_key = false, past_key = false, in_value = false;

    for (char *at = line; *at; at++) {
        const char *next = at;
        while (!strncmp(next, NO_BREAK_SPACE, 2))
            next += 2;
        if (next > at &&
            (!in_value || !next[strspn(next, " \t")] || next[strspn(next, " \t")] == '#'))
            memset(at, ' ', (size_t)(next - at));
        bool separates = strchr(" \t=", *at);
        in_value |= past_key && !separates;
        past_key |= has_key && separates;
        has_key |= !separates;
        at = next > at ? (char *)next - 1 : at;
    }
    return text_trim(line);
}

static char *split_off_value(char *line)
{
    char *key_end = line + strcspn(line, " \t=");
    char *value = key_end + strspn(key_end, " \t");

    value += *value == '=';
    key_end -= key_end > line && key_end[-1] == ':';
    *key_end = '\0';
    return bare_value(text_trim(value));
}

/* `lines` has the line of each key so far. */
static void warn_if_repeated(const struct setting_table *table, const char *key,
                             const struct textfile *file, json_object *lines, setting_warn_fn warn)
{
    const struct setting *setting;
    const char *tenant;
    char name[2 * MAX_KEY];
    struct error warning;

    if (find_setting(table, key, &setting, &tenant, NULL) != 0 || setting->repeats ||
        !table->warns_of_repeats)
        return;
    snprintf(name, sizeof name, "%s%s%s", setting->name, tenant ? "." : "", tenant ? tenant : "");
    if (tenant)
        tenant_normalise(name + strlen(setting->name) + 1);
    int64_t earlier = json_get_int(lines, name, 0);
    json_put_int(lines, name, file->line);
    error_format(&warning, "%s:%u: %s is also on line %" PRId64 "; the later value counts",
                 file->name, file->line, name, earlier);
    if (earlier)
        warn(warning.text);
}

static bool is_foreign(const struct setting_table *table, const char *key)
{
    return table->is_foreign && table->is_foreign(key);
}

int setting_table_read(const struct setting_table *table, void *values, struct textfile *file,
                       setting_warn_fn warn, struct error *error)
{
    enum {
        MAX_UNKNOWN = 1000
    };
    struct strlist unknown = {0};
    json_object *lines = json_object_new_object();
    struct error cause;
    int result = 0;

    for (char *key; result == 0 && (key = textfile_next(file));) {
        key = blank_no_break_spaces(key);
        if (!*key || *key == '#')
            continue;
        const char *value = split_off_value(key);
        int status = setting_set(table, values, key, value, &cause);
        if (status == SETTING_UNKNOWN && error && !is_foreign(table, key))
            status = -1;
        if (status == 0)
            warn_if_repeated(table, key, file, lines, warn);
        if (status < 0 && !error) {
            textfile_locate(file, &cause);
            warn(cause.text);
        } else if (status < 0) {
            result = textfile_fail(file, error, "%s", cause.text);
        } else if (status == SETTING_UNKNOWN && unknown.count == MAX_UNKNOWN) {
            result = textfile_fail(file, error, "over %d unknown keys: is this a settings file?",
                                   MAX_UNKNOWN);
        } else if (status == SETTING_UNKNOWN && !strlist_contains(&unknown, key)) {
            error_format(&cause, "%s:%u: ignoring the %s", file->name, file->line, cause.text);
            if (table->warns_of_foreign || !is_foreign(table, key))
                warn(cause.text);
            result = strlist_add(&unknown, key) < 0 ? fail_memory(error) : 0;
        }
    }
    strlist_free(&unknown);
    json_object_put(lines);
    return result;
}

/* NVIDIA's files write a key that is not set as 0. */
static bool holds_secret(const struct setting *setting, const void *values)
{
    const char *text =
        setting->secret ? *(char *const *)((const char *)values + setting->offset) : NULL;

    return text && text[strspn(text, "0xX")];
}

static int check_privacy(const struct setting_table *table, const void *values, const char *path,
                         struct error *error)
{
    struct stat status;

    for (size_t i = 0; i < table->count; i++)
        if (holds_secret(&table->rows[i], values) &&
            (stat(path, &status) < 0 || status.st_mode & (S_IRGRP | S_IROTH)))
            return fail(error,
                        "%s holds %s, and others can read it: chmod 600 it, and change the key",
                        path, table->rows[i].name);
    return 0;
}

int setting_table_load(const struct setting_table *table, void *values, const char *path,
                       setting_warn_fn warn, struct error *error)
{
    struct textfile file;

    if (textfile_open_settings(&file, path, error) < 0)
        return -1;
    int result = setting_table_read(table, values, &file, warn, error);
    textfile_close(&file);
    return result < 0 ? -1 : check_privacy(table, values, path, error);
}

static void warn_in_log(const char *message)
{
    log_warning("%s", message);
}

int setting_table_load_option(const struct setting_table *table, void *values, const char *path,
                              struct error *error)
{
    if (*path == '-' && access(++path, F_OK) < 0 && errno == ENOENT)
        return 0;
    return setting_table_load(table, values, path, warn_in_log, error);
}

static void write_comment(const char *text, FILE *out)
{
    enum {
        WIDTH = 78
    };

    while (*text) {
        size_t length = strnlen(text, WIDTH + 1);
        const char *space = length > WIDTH ? memrchr(text, ' ', length) : NULL;
        if (space)
            length = (size_t)(space - text);
        fprintf(out, "# %.*s\n", (int)length, text);
        text += length + (space != NULL);
    }
}

static void write_overrides(const char *name, const struct tenant_limit *limit, FILE *out)
{
    for (size_t i = 0; i < limit->override_count; i++)
        fprintf(out, "%s.%s %" PRId64 "\n", name, limit->overrides[i].tenant,
                limit->overrides[i].limit);
}

/* Quoted where reading it back would otherwise lose a part, with a mark that it does not hold. */
static void write_value(const char *name, const char *value, FILE *out)
{
    size_t length = strlen(value);
    bool is_plain =
        !length || (!strchr(value, '#') && !opening_quotes(value) &&
                    !isspace((unsigned char)*value) && !isspace((unsigned char)value[length - 1]));

    for (size_t i = 0; !is_plain && i < COUNT_OF(quotes); i++) {
        if (!strstr(value, quotes[i].close)) {
            fprintf(out, "%s %s%s%s\n", name, quotes[i].open, value, quotes[i].close);
            return;
        }
    }
    fprintf(out, "%s %s%s\n", name, *value == '=' ? "= " : "", value);
}

int setting_table_write(const struct setting_table *table, const void *values, FILE *out)
{
    int result = 0;

    for (size_t i = 0; i < table->count && result == 0; i++) {
        const struct setting *setting = &table->rows[i];
        struct buffer value = {0};
        char range[256];

        if (holds_secret(setting, values)) {
            write_comment(setting->help, out);
            fprintf(out, "# %s is set, and not shown.\n\n", setting->name);
            continue;
        }
        result = setting_get(table, values, setting->name, &value, NULL);
        setting_describe(setting, range, sizeof range);
        write_comment(setting->help, out);
        fprintf(out, "# Takes %s. Default: %s%s\n", range,
                *setting->initial ? setting->initial : "(null)",
                setting->reloadable ? ". Reloaded on SIGHUP." : "");
        for (char *rest = value.data; rest;)
            write_value(setting->name, strsep(&rest, setting->repeats ? "\n" : ""), out);
        if (setting->type == SETTING_LIMIT)
            write_overrides(setting->name, (const void *)((const char *)values + setting->offset),
                            out);
        fputc('\n', out);
        buffer_free(&value);
    }
    return result;
}
