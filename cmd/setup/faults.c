#include "cmd/setup/faults.h"

#include <string.h>

#include "cmd/setup/edits.h"
#include "cmd/setup/host.h"
#include "cmd/setup/text.h"

#define UNKNOWN_SETTING "unknown setting \""

const char *faults_in_site_file(const char *name, const char *text)
{
    const char *unknown_keys = NULL, *faults = NULL;
    struct strlist complaints = {0};

    if (text)
        host_check_site_settings(text, &complaints);
    for (size_t i = 0; i < complaints.count; i++) {
        const char *key = strstr(complaints.items[i], UNKNOWN_SETTING);
        if (!key) {
            faults = text_join(faults, ". ", text_format("%s: %s", name, complaints.items[i]));
            continue;
        }
        key += strlen(UNKNOWN_SETTING);
        unknown_keys = text_join(unknown_keys, ", ", text_part(key, strchrnul(key, '"')));
    }
    strlist_free(&complaints);
    if (!unknown_keys)
        return faults;
    return text_join(
        text_format("%s sets %s, which this release does not have", name, unknown_keys), ". ",
        faults);
}

const char *faults_in_plugin_line(const char *name, const char *line)
{
    const char *settings = NULL;
    struct strlist words = {0};

    plugin_line_words(line, &words);
    for (size_t i = 2; i < words.count; i++)
        if (strncmp(words.items[i], "conf=", strlen("conf=")))
            settings = text_join(settings, "\n", words.items[i]);
    strlist_free(&words);
    return faults_in_site_file(name, settings);
}
