#include "spank/site.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/wire/address.h"
#include "common/wire/protocol.h"
#include "spank/text.h"

static bool is_unset(const char *value)
{
    return !*value || !strcasecmp(value, "(null)");
}

static int check_address(const char *value, struct error *error)
{
    /* Under a long prefix the default is no usable path, and must not keep other values out. */
    if (is_unset(value) || !strcmp(value, PROTOCOL_DEFAULT_SOCKET))
        return 0;
    return address_check_list(value, error);
}

static int check_words(const char *value, struct error *error)
{
    return words_parse(value, &(struct words){0}, error);
}

static int check_variables(const char *value, struct error *error)
{
    static const char separators[] = ", \t";

    if (is_unset(value))
        return 0;
    const char *item = value + strspn(value, separators);
    while (*item) {
        size_t name_length = strspn(item, VARIABLE_NAME_CHARACTERS);
        size_t length = strcspn(item, separators);
        bool starts_with_digit = *item >= '0' && *item <= '9';
        if (name_length == 0 || item[name_length] != '=' || starts_with_digit)
            return fail(error, "\"%.*s\" is not NAME=VALUE", (int)length, item);
        if (has_prefix(item, "SHARP_GRANT"))
            return fail(error, "the SHARP_GRANT variables are always the job's own");
        item += length;
        item += strspn(item, separators);
    }
    return 0;
}

static int check_gpu_hcas(const char *value, struct error *error)
{
    if (!is_unset(value) && value[strspn(value, VARIABLE_NAME_CHARACTERS "-.:+, \t")])
        return fail(error, "give adapter names with commas between GPUs, as mlx5_0,mlx5_1");
    return 0;
}

static const struct setting rows[] = {
#define SETTING(...) SETTING_ROW(struct site, __VA_ARGS__)
#include "spank/site.def"
#undef SETTING
};

const struct setting_table site_table = {.rows = rows, .count = COUNT_OF(rows)};

/* The faults of the site that this thread is loading. */
static _Thread_local struct strlist *faults_so_far;

static void note_fault(const char *message)
{
    strlist_add(faults_so_far, message);
}

/* A NULL path means the installed file, which need not exist. */
static void read_file(struct site *site, const char *path)
{
    bool is_optional = !path;
    struct textfile file;
    struct error error;

    if (!path)
        path = SITE_FILE_INSTALLED;
    if (textfile_open_settings(&file, path, &error) == 0)
        setting_table_read(&site_table, site, &file, note_fault, NULL);
    else if (!is_optional || errno != ENOENT)
        note_fault(error.text);
    textfile_close(&file);
}

int site_load(struct site *site, const char *path, int count, char *const *arguments)
{
    struct error error;

    *site = (struct site){0};
    faults_so_far = &site->faults;
    if (setting_table_init(&site_table, site, NULL) < 0)
        return -1;
    for (int i = 0; i < count; i++)
        if (has_prefix(arguments[i], "conf="))
            path = arguments[i] + strlen("conf=");
    read_file(site, path);
    for (int i = 0; i < count; i++) {
        if (has_prefix(arguments[i], "conf="))
            continue;
        if (setting_assign(&site_table, site, arguments[i], &error) != 0) {
            error_format(&error, "plugstack.conf: %s", error.text);
            note_fault(error.text);
        }
    }
    return 0;
}

void site_free(struct site *site)
{
    setting_table_free(&site_table, site);
    strlist_free(&site->faults);
}

static void open_log(const char *file)
{
    const struct log_options to_file = {
        .file = file, .level = LEVEL_INFO, .syslog_level = LEVEL_OFF};
    struct log_options to_syslog = {.level = LEVEL_INFO, .syslog_level = LEVEL_INFO};
    struct error error;

    /* Under systemd, stderr and syslog both end in the journal, which would show each line twice.
     */
    if (getenv("JOURNAL_STREAM"))
        to_syslog.level = LEVEL_OFF;
    if (!file) {
        log_open(&to_syslog, NULL);
    } else if (log_open(&to_file, &error) < 0) {
        log_open(&to_syslog, NULL);
        log_warning("%s", error.text);
    }
}

/* A backup controller has the same settings but not the daemon's socket, so am_address follows. */
static void prefer_controller_address(struct site *site)
{
    const char *fallback = or_empty(site->am_address);
    char *both;

    if (!strcmp(fallback, PROTOCOL_DEFAULT_SOCKET))
        fallback = "";
    if (asprintf(&both, "%s,%s", site->controller_am_address, fallback) < 0)
        return;
    free(site->am_address);
    site->am_address = both;
}

void site_use_on_controller(struct site *site)
{
    open_log(site->log_file);
    if (site->controller_am_address)
        prefer_controller_address(site);
}

static bool has_standby(const struct site *site)
{
    const char *rest = or_empty(site->am_address);
    char address[ADDRESS_MAX_TEXT];
    unsigned count = 0;

    while (address_next(&rest, address))
        if (!site->controller_am_address || strcmp(address, site->controller_am_address))
            count++;
    return count > 1;
}

struct client site_client(const struct site *site, const struct words *words)
{
    struct client client = {
        .address = site->am_address,
        .munge_socket = site->munge_socket,
        .slurm_conf = site->slurm_conf,
        .am_user = site->am_user,
        .silence_ms = (int)site->silence_ms,
        .has_standby = has_standby(site),
    };

    if (!client.address)
        client.address = PROTOCOL_DEFAULT_SOCKET;
    /* A false alarm would stop a job that insists, so it bears a longer silence. */
    if (words && words_insist(words))
        client.silence_ms *= 4;
    return client;
}

/* Returns 0, or the errno value that says why the script cannot be run. */
static int check_script(const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return EISDIR;
    if (access(path, X_OK) < 0)
        return errno;
    return 0;
}

static void check_scripts(struct site *site, const char *key, const char *list)
{
    struct strlist scripts = {0};
    struct error fault;

    strlist_split(&scripts, or_empty(list), "\n");
    for (size_t i = 0; i < scripts.count; i++) {
        int problem = check_script(scripts.items[i]);
        if (problem == 0)
            continue;
        error_format(&fault, "%s %s cannot be run: %s", key, scripts.items[i], strerror(problem));
        strlist_add(&site->faults, fault.text);
    }
    strlist_free(&scripts);
}

void site_check_scripts(struct site *site)
{
    check_scripts(site, "site_prolog", site->site_prolog);
    check_scripts(site, "site_epilog", site->site_epilog);
}

int64_t site_wait_ms(const struct site *site, const struct words *words)
{
    if (words->need != NEED_WAIT)
        return 0;
    if (words->wait_seconds)
        return 1000 * (int64_t)words->wait_seconds;
    return 1000 * site->wait_timeout;
}

int64_t site_reserve_ms(const struct site *site, const struct words *words)
{
    return 1000 * site->reserve_timeout + site_wait_ms(site, words);
}
