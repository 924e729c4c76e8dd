#include "cmd/setup/slurm_conf.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cmd/setup/files.h"
#include "cmd/setup/text.h"

#define BLANKS " \t\r\n\v\f"

enum {
    MAX_INCLUDE_DEPTH = 16
};

/* Gives a file's lines as Slurm sees them: joined, and without comments or escapes. */
struct reader {
    const char *next;
    char *line;
    const char **places; /* of each byte of the line, in the file's text */
    size_t at;           /* how much of the line has been parsed */
};

static struct reader reader_of(const char *text)
{
    size_t size = strlen(text) + 1;

    return (struct reader){.next = text,
                           .line = text_allocate(size),
                           .places = text_allocate(size * sizeof(const char *))};
}

/* Where the part of a physical line that counts ends, and whether the next line continues it. */
static const char *content_end(const char *start, bool *continues)
{
    const char *end = start;

    while (*end && *end != '\n' && *end != '#') {
        if (*end == '\\' && end[1] && end[1] != '\n')
            end++;
        end++;
    }
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    const char *backslashes = end;
    while (backslashes > start && backslashes[-1] == '\\')
        backslashes--;
    *continues = (end - backslashes) % 2 == 1;
    if (*continues)
        end--;
    return end;
}

static bool read_line(struct reader *reader)
{
    size_t length = 0;

    if (!*reader->next)
        return false;
    for (bool continues = true; continues && *reader->next;) {
        const char *end = content_end(reader->next, &continues);
        for (const char *at = reader->next; at < end; at++) {
            reader->places[length] = at;
            if (*at == '\\')
                at++;
            reader->line[length++] = *at;
        }
        reader->places[length] = end;
        reader->next = strchrnul(end, '\n');
        if (*reader->next)
            reader->next++;
    }
    reader->line[length] = '\0';
    reader->at = 0;
    return true;
}

/* The rest of a line that starts with one of these describes that node or partition. */
static bool starts_a_record(const char *key)
{
    return comma_list_contains("NodeName,PartitionName,NodeSet,DownNodes,FrontendName", key);
}

static bool read_pair(struct reader *reader, const char **key, struct slurm_pair *pair)
{
    const char *line = reader->line;
    const char *start = line + reader->at + strspn(line + reader->at, BLANKS);
    const char *key_end = start + strcspn(start, BLANKS "=");
    const char *value = key_end + strspn(key_end, BLANKS);

    *key = text_part(start, key_end);
    if (*value != '=' || starts_a_record(*key))
        return false;
    value += 1 + strspn(value + 1, BLANKS);
    const char *value_end = value + strcspn(value, BLANKS), *end = value_end;
    if (*value == '"' && strchr(value + 1, '"')) {
        value_end = strchr(++value, '"');
        end = value_end + 1;
    }
    reader->at = (size_t)(end - line);
    size_t size = (size_t)(value_end - value + 1) * sizeof *reader->places;
    *pair = (struct slurm_pair){
        .value = text_part(value, value_end),
        .start = reader->places[start - line],
        .end = reader->places[end - line],
        .places = memcpy(text_allocate(size), reader->places + (value - line), size),
    };
    return true;
}

struct slurm_pair slurm_conf_find(const char *text, const char *key)
{
    struct slurm_pair found = {0}, pair;
    const char *name;

    for (struct reader reader = reader_of(text_or(text, "")); read_line(&reader);)
        while (read_pair(&reader, &name, &pair))
            if (!strcasecmp(name, key))
                found = pair;
    return found;
}

const char *slurm_conf_append(const char *text, const char *line)
{
    const char *ending = "\n";
    bool continues = false;

    if (strstr(text, "\r\n"))
        ending = "\r\n";
    if (*text && text[strlen(text) - 1] != '\n')
        text = text_format("%s%s", text, ending);
    const char *last = text + strlen(text);
    if (last > text)
        last--;
    while (last > text && last[-1] != '\n')
        last--;
    content_end(last, &continues);
    if (continues)
        text = text_format("%s%s", text, ending);
    return text_format("%s%s%s", text, line, ending);
}

/* NAME, or NAME(ADDRESS). */
static void add_controller(struct slurm_conf *conf, const char *value)
{
    const char *open = strchrnul(value, '(');
    struct controller controller = {.names = text_part(value, open)};

    if (*open)
        controller.address = text_part(open + 1, strchrnul(open, ')'));
    if (conf->controller_count < MAX_CONTROLLERS)
        conf->controllers[conf->controller_count++] = controller;
}

/* The keys that came before SlurmctldHost, and count only where that is absent. */
struct old_controllers {
    struct controller primary, backup;
};

static void take_pair(struct slurm_conf *conf, struct old_controllers *old, const char *path,
                      const char *key, const char *value)
{
    const struct {
        const char *key, **value;
    } wanted[] = {
        {"ClusterName", &conf->cluster},
        {"SlurmUser", &conf->slurm_user},
        {"AuthType", &conf->auth_type},
        {"AuthInfo", &conf->auth_info},
        {"PlugStackConfig", &conf->plugstack},
        {"SlurmctldParameters", &conf->controller_parameters},
        {"SelectType", &conf->select_type},
        {"PluginDir", &conf->plugin_dir},
        {"ControlMachine", &old->primary.names},
        {"ControlAddr", &old->primary.address},
        {"BackupController", &old->backup.names},
        {"BackupAddr", &old->backup.address},
    };

    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!strcasecmp(key, wanted[i].key))
            *wanted[i].value = value;
    if (!strcasecmp(key, "PluginDir"))
        conf->plugin_dir_file = path;
    if (!strcasecmp(key, "SlurmctldHost"))
        add_controller(conf, value);
}

/* The name that an Include line gives, or NULL for another line. */
static const char *included_name(const char *line)
{
    const size_t length = strlen("include");

    if (strncasecmp(line, "include", length) || !isspace((unsigned char)line[length]))
        return NULL;
    const char *name = line + length + strspn(line + length, BLANKS);
    return text_part(name, name + strcspn(name, BLANKS));
}

static int locate_include(const struct slurm_conf *conf, const char *from, const char **name,
                          struct error *error)
{
    if (strchr(*name, '*'))
        return fail(error, "%s: Slurm takes no pattern in Include %s", from, *name);
    if (strstr(*name, "%c") && !conf->cluster)
        return fail(error, "%s: Include %s comes before ClusterName", from, *name);
    for (size_t done = 0; strstr(*name + done, "%c");) {
        const char *mark = strstr(*name + done, "%c");
        char *lowered = text_allocate(strlen(conf->cluster) + 1);
        for (size_t i = 0; conf->cluster[i]; i++)
            lowered[i] = (char)tolower((unsigned char)conf->cluster[i]);
        done = (size_t)(mark - *name) + strlen(lowered);
        *name = text_splice(*name, mark, mark + 2, lowered);
    }
    /* Since 23.02, a nested Include is relative to slurm.conf too. */
    if (conf->release >= 2302)
        from = conf->path;
    *name = path_beside(from, *name);
    return 0;
}

static int read_file(struct slurm_conf *conf, struct old_controllers *old, const char *path,
                     int depth, struct error *error)
{
    struct slurm_pair pair;
    const char *text, *key;

    if (depth > MAX_INCLUDE_DEPTH)
        return fail(error, "%s includes itself", path);
    if (file_read(path, &text, error) < 0)
        return -1;
    if (!text)
        return fail(error, "Slurm's configuration needs %s, which does not exist", path);
    for (struct reader reader = reader_of(text); read_line(&reader);) {
        const char *name = included_name(reader.line);
        if (name && (locate_include(conf, path, &name, error) < 0 ||
                     read_file(conf, old, name, depth + 1, error) < 0))
            return -1;
        while (!name && read_pair(&reader, &key, &pair))
            take_pair(conf, old, path, key, pair.value);
    }
    return 0;
}

int slurm_conf_read(const char *path, int release, struct slurm_conf *conf, struct error *error)
{
    struct old_controllers old = {0};

    *conf = (struct slurm_conf){.path = path, .release = release};
    if (read_file(conf, &old, path, 0, error) < 0)
        return -1;
    if (!conf->controller_count && old.primary.names) {
        conf->controllers[conf->controller_count++] = old.primary;
        if (old.backup.names)
            conf->controllers[conf->controller_count++] = old.backup;
    }
    if (!conf->controller_count)
        return fail(error, "%s has no SlurmctldHost that Slurm could read", path);
    return 0;
}

bool slurm_conf_is_configless(const struct slurm_conf *conf)
{
    return strcasestr(text_or(conf->controller_parameters, ""), "enable_configless") != NULL;
}

bool slurm_conf_selects_cons_tres(const struct slurm_conf *conf)
{
    if (!conf->select_type)
        return conf->release >= 2311;
    return strstr(conf->select_type, "cons_tres") != NULL;
}

const char *slurm_conf_munge_socket(const struct slurm_conf *conf)
{
    const char *info = text_or(conf->auth_info, ""), *socket = strstr(info, "socket=");

    if (conf->auth_type && !strstr(conf->auth_type, "munge"))
        return NULL;
    if (socket)
        return text_part(socket + strlen("socket="), strchrnul(socket, ','));
    /* The older form is the path alone. */
    if (*info == '/' && !strchr(info, '='))
        return info;
    return NULL;
}

int slurm_conf_own_index(const struct slurm_conf *conf)
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, sizeof name - 1);
    const char *own[] = {name, text_part(name, strchrnul(name, '.')), "localhost"};
    for (size_t i = 0; i < conf->controller_count; i++)
        for (size_t j = 0; j < COUNT_OF(own); j++)
            if (comma_list_contains(conf->controllers[i].names, own[j]))
                return (int)i;
    return -1;
}
