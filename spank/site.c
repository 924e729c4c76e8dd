#include "spank/site.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/wire/address.h"
#include "common/wire/protocol.h"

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
    for (const char *at = is_unset(value) ? "" : value; *(at += strspn(at, ", \t"));) {
        size_t name = strspn(at, VARIABLE_NAME_CHARACTERS), length = strcspn(at, ", \t");
        if (name == 0 || at[name] != '=' || (*at >= '0' && *at <= '9'))
            return fail(error, "\"%.*s\" is not NAME=VALUE", (int)length, at);
        if (!strncmp(at, "SHARP_GRANT", 11))
            return fail(error, "the SHARP_GRANT variables are always the job's own");
        at += length;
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

int site_load(struct site *site, const char *path, int count, char *const *arguments)
{
    struct textfile file;
    struct error error;

    *site = (struct site){0};
    faults_so_far = &site->faults;
    if (setting_table_init(&site_table, site, NULL) < 0)
        return -1;
    for (int i = 0; i < count; i++)
        if (!strncmp(arguments[i], "conf=", 5))
            path = arguments[i] + 5;
    if (textfile_open_settings(&file, path ? path : SITE_FILE_INSTALLED, &error) == 0)
        setting_table_read(&site_table, site, &file, note_fault, NULL);
    else if (path || errno != ENOENT)
        note_fault(error.text);
    textfile_close(&file);
    for (int i = 0; i < count; i++) {
        if (strncmp(arguments[i], "conf=", 5) &&
            setting_assign(&site_table, site, arguments[i], &error)) {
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

void site_use_on_controller(struct site *site)
{
    /* Under systemd both end in the journal. */
    struct log_options to_syslog = {NULL, getenv("JOURNAL_STREAM") ? LEVEL_OFF : LEVEL_INFO,
                                    LEVEL_INFO};
    struct error error;

    if (!site->log_file) {
        log_open(&to_syslog, NULL);
    } else if (log_open(&(struct log_options){site->log_file, LEVEL_INFO, LEVEL_OFF}, &error) < 0) {
        log_open(&to_syslog, NULL);
        log_warning("%s", error.text);
    }
    /* A backup controller has the same settings, but not the daemon's socket. */
    char *both;
    if (site->controller_am_address &&
        asprintf(&both, "%s,%s", site->controller_am_address,
                 site->am_address && strcmp(site->am_address, PROTOCOL_DEFAULT_SOCKET)
                     ? site->am_address
                     : "") >= 0) {
        free(site->am_address);
        site->am_address = both;
    }
}

static bool has_standby(const struct site *site)
{
    const char *rest = site->am_address ? site->am_address : "";
    char address[ADDRESS_MAX_TEXT];
    unsigned count = 0;

    while (address_next(&rest, address))
        if (!site->controller_am_address || strcmp(address, site->controller_am_address))
            count++;
    return count > 1;
}

struct client site_client(const struct site *site, const struct words *words)
{
    return (struct client){
        .address = site->am_address ? site->am_address : PROTOCOL_DEFAULT_SOCKET,
        .munge_socket = site->munge_socket,
        .silence_ms = (int)site->silence_ms * (words && words_insist(words) ? 4 : 1),
        .has_standby = has_standby(site),
    };
}

void site_check_scripts(struct site *site)
{
    const char *keys[] = {"site_prolog", "site_epilog"},
               *lists[] = {site->site_prolog, site->site_epilog};
    struct error fault;

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct strlist scripts = {0};
        strlist_split(&scripts, lists[i] ? lists[i] : "", "\n");
        for (size_t j = 0; j < scripts.count; j++) {
            struct stat status;
            bool is_directory = stat(scripts.items[j], &status) == 0 && S_ISDIR(status.st_mode);
            if (!is_directory && access(scripts.items[j], X_OK) == 0)
                continue;
            error_format(&fault, "%s %s cannot be run: %s", keys[i], scripts.items[j],
                         strerror(is_directory ? EISDIR : errno));
            strlist_add(&site->faults, fault.text);
        }
        strlist_free(&scripts);
    }
}

int64_t site_wait_ms(const struct site *site, const struct words *words)
{
    if (words->need != NEED_WAIT)
        return 0;
    return 1000 * (words->wait_seconds ? words->wait_seconds : site->wait_timeout);
}

int64_t site_reserve_ms(const struct site *site, const struct words *words)
{
    return 1000 * site->reserve_timeout + site_wait_ms(site, words);
}
