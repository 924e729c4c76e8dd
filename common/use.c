#include "common/use.h"

#include <string.h>

static const char *const names[USE_OUTCOME_COUNT] = {
    [USE_UNKNOWN] = "unknown",     [USE_OFF] = "off",   [USE_CONNECTED] = "connected",
    [USE_FELL_BACK] = "fell_back", [USE_USED] = "used",
};

const char *use_outcome_name(enum use_outcome outcome)
{
    return names[outcome];
}

const char *use_outcome_phrase(enum use_outcome outcome)
{
    static const char *const phrases[USE_OUTCOME_COUNT] = {
        [USE_UNKNOWN] = "granted, use unknown",
        [USE_OFF] = "granted and not tried",
        [USE_CONNECTED] = "granted and connected",
        [USE_FELL_BACK] = "granted and fell back",
        [USE_USED] = "granted and used"};

    return phrases[outcome];
}

bool use_outcome_parse(const char *name, enum use_outcome *outcome)
{
    for (int i = 0; name && i < USE_OUTCOME_COUNT; i++) {
        if (!strcmp(name, names[i])) {
            *outcome = (enum use_outcome)i;
            return true;
        }
    }
    return false;
}
