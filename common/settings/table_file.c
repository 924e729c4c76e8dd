/* Settings files: reading and writing. */
#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "common/number.h"
#include "common/settings/table.h"
#include "common/strlist.h"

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

static char *split_off_value(char *line)
{
    char *key_end = line + strcspn(line, " \t=");
    char *value = key_end + strspn(key_end, " \t");

    value += *value == '=';
    key_end -= key_end > line && key_end[-1] == ':';
    *key_end = '\0';
    return bare_value(text_trim(value));
}

int setting_table_read(const struct setting_table *table, void *values, struct textfile *file,
                       setting_warn_fn warn, struct error *error)
{
    enum {
        MAX_UNKNOWN = 1000
    };
    struct strlist unknown = {0};
    struct error cause;
    int result = 0;

    for (char *key; result == 0 && (key = textfile_next(file));) {
        if (!*key || *key == '#')
            continue;
        const char *value = split_off_value(key);
        int status = setting_set(table, values, key, value, &cause);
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
            warn(cause.text);
            result = strlist_add(&unknown, key) < 0 ? fail_memory(error) : 0;
        }
    }
    strlist_free(&unknown);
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

    if (textfile_open(&file, path, error) < 0)
        return -1;
    int result = setting_table_read(table, values, &file, warn, error);
    textfile_close(&file);
    return result < 0 ? -1 : check_privacy(table, values, path, error);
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
        write_value(setting->name, buffer_text(&value), out);
        if (setting->type == SETTING_LIMIT)
            write_overrides(setting->name, (const void *)((const char *)values + setting->offset),
                            out);
        fputc('\n', out);
        buffer_free(&value);
    }
    return result;
}
