#include "cmd/setup/edits.h"

#include <stdlib.h>
#include <string.h>

#include "cmd/setup/slurm_conf.h"
#include "cmd/setup/text.h"
#include "common/settings/table.h"

/* The programs that own the other keys judge them. */
static void ignore(const char *message)
{
    (void)message;
}

/* Whether the line sets the key, as the programs' own parser reads it. */
static bool line_sets(const struct line *line, const char *key, const char **value)
{
    static const char untouched[] = "untouched by this line";
    const struct setting row = {.name = key, .type = SETTING_TEXT, .initial = untouched};
    const struct setting_table table = {.rows = &row, .count = 1};
    struct textfile file = {.name = "", .length = (size_t)(line->end - line->start)};
    char *found = NULL;

    file.text = memcpy(text_allocate(file.length + 1), line->start, file.length);
    if (setting_table_init(&table, &found, NULL) < 0)
        must_have(NULL);
    setting_table_read(&table, &found, &file, ignore, NULL);
    bool sets = !text_equal(found, untouched);
    if (sets)
        *value = NULL;
    if (sets && found)
        *value = text_format("%s", found);
    setting_table_free(&table, &found);
    return sets;
}

/* The line is zeroed if there is none. */
static const char *find_setting(const char *text, const char *key, struct line *found)
{
    const char *value = NULL;

    *found = (struct line){0};
    for (struct line line = {0}; text_next_line(text, &line);)
        if (line_sets(&line, key, &value))
            *found = line;
    return value;
}

const char *setting_in(const char *text, const char *key)
{
    return find_setting(text, key, &(struct line){0});
}

static const char *append_line(const char *text, const char *line, const char *ending)
{
    if (*text && !strchr("\r\n", text[strlen(text) - 1]))
        return text_format("%s%s%s%s", text, ending, line, ending);
    return text_format("%s%s%s", text, line, ending);
}

const char *with_setting(const char *text, const char *key, const char *value)
{
    struct line line;

    if (text_equal(find_setting(text, key, &line), value))
        return text;
    if (!value)
        return text_splice(text, line.start, line.next, "");
    if (strchr(value, '#'))
        value = text_format("\"%s\"", value);
    const char *wanted = text_format("%s %s", key, value);
    if (line.start)
        return text_splice(text, line.start, line.end, wanted);
    text = text_or(text, "");
    if (strstr(text, "\r\n"))
        return append_line(text, wanted, "\r\n");
    return append_line(text, wanted, "\n");
}

void setting_keys_in(const char *text, struct strlist *keys)
{
    for (struct line line = {0}; text_next_line(text, &line);) {
        const char *start = line.start + strspn(line.start, " \t" NO_BREAK_SPACE);
        const char *key = text_part(start, start + strcspn(start, " \t\r\n=:#" NO_BREAK_SPACE));
        if (*key && !strlist_contains(keys, key))
            strlist_add(keys, key);
    }
}

void plugin_line_words(const char *line, struct strlist *words)
{
    strlist_split(words, text_part(line, line + strcspn(line, "#\r\n")), " \t");
}

static bool find_plugin_line(const char *text, struct line *line)
{
    bool is_ours = false;

    for (*line = (struct line){0}; !is_ours && text_next_line(text, line);) {
        struct strlist words = {0};
        plugin_line_words(line->start, &words);
        is_ours = words.count >= 2 && !strcmp(basename(words.items[1]), "spank_sharp.so");
        strlist_free(&words);
    }
    return is_ours;
}

const char *plugin_line_in(const char *text)
{
    struct line line;

    if (!find_plugin_line(text, &line))
        return NULL;
    return text_part(line.start, line.end);
}

const char *with_plugin_line(const char *text, const char *wanted)
{
    struct line line;
    bool is_there = find_plugin_line(text, &line);

    if (is_there && wanted)
        return text_splice(text, line.start, line.end, wanted);
    if (is_there)
        return text_splice(text, line.start, line.next, "");
    if (!wanted)
        return text;
    /*
     * It must come before pyxis, which may be in an included file. Slurm would take a carriage
     * return for part of a word, so the line never gets one.
     */
    for (line = (struct line){0}; text_next_line(text, &line);)
        if (!strchr("#\r\n", line.start[strspn(line.start, " \t")]))
            return text_splice(text, line.start, line.start, text_format("%s\n", wanted));
    return append_line(text_or(text, ""), wanted, "\n");
}

const char *plugin_argument(const char *line, const char *key)
{
    struct strlist words = {0};
    const char *value = NULL;
    size_t length = strlen(key);

    plugin_line_words(text_or(line, ""), &words);
    for (size_t i = 2; i < words.count; i++)
        if (!strncasecmp(words.items[i], key, length) && words.items[i][length] == '=')
            value = text_format("%s", words.items[i] + length + 1);
    strlist_free(&words);
    return value;
}

const char *with_plugin_argument(const char *line, const char *key, const char *value)
{
    const char *end = strchrnul(line, '#');

    while (end > line && strchr(" \t", end[-1]))
        end--;
    return text_splice(line, end, end, text_format(" %s=%s", key, value));
}

/* Finds the scheduler plugin's directory in the list, under whichever prefix it was installed. */
static bool find_steering(const char *list, size_t *start, size_t *end)
{
    for (*start = 0; list && list[*start]; *start = *end + strspn(list + *end, ":")) {
        *end = *start + strcspn(list + *start, ":");
        if (strstr(text_part(list + *start, list + *end), PACKAGE_NAME "/steer"))
            return true;
    }
    return false;
}

bool names_steering(const char *plugin_dir)
{
    size_t start, end;

    return find_steering(plugin_dir, &start, &end);
}

const char *with_steering(const char *text, const char *stock)
{
    struct slurm_pair pair = slurm_conf_find(text, "PluginDir");
    size_t start, end;

    if (names_steering(pair.value))
        return text;
    if (pair.value)
        return text_splice(text, pair.places[0], pair.places[0], STEER_DIR ":");
    /* A slurmctld that has yet to be restarted still tells of our directory. */
    if (find_steering(stock, &start, &end))
        stock = text_splice(stock, stock + start, stock + end + strspn(stock + end, ":"), "");
    return slurm_conf_append(text, text_format("PluginDir=" STEER_DIR ":%s " SETUP_MARK, stock));
}

static const char *without_last_steering(const char *text)
{
    static const char mark[] = " " SETUP_MARK;
    struct slurm_pair pair = slurm_conf_find(text, "PluginDir");
    size_t start, end;

    if (!find_steering(pair.value, &start, &end))
        return text;
    /* The line that setup added goes whole, unless the site has since put a directory in it. */
    if (!strncmp(pair.end, mark, strlen(mark)) &&
        strchr(pair.value, ':') == strrchr(pair.value, ':')) {
        struct line line = {.next = pair.end};
        text_next_line(text, &line);
        return text_splice(text, pair.start, line.next, "");
    }
    if (pair.value[end])
        end++;
    else if (start > 0)
        start--;
    else
        return text_splice(text, pair.start, pair.end, "");
    return text_splice(text, pair.places[start], pair.places[end], "");
}

/* A line that a later one overrules would come into force when that one goes. */
const char *without_steering(const char *text)
{
    const char *done = "";

    for (struct slurm_pair pair; (pair = slurm_conf_find(text, "PluginDir")).value;) {
        done = text_format("%s%s", without_last_steering(pair.start), done);
        text = text_part(text, pair.start);
    }
    return text_format("%s%s", text, done);
}
