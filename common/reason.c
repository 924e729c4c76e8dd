#include "common/reason.h"

#include <string.h>

static const char *const words[REASON_COUNT] = {
    [REASON_NONE] = "",
    [REASON_BAD_REQUEST] = "bad_request",
    [REASON_NO_PLUGIN] = "no_plugin",
    [REASON_UNKNOWN_HOST] = "unknown_host",
    [REASON_NOT_NEEDED] = "not_needed",
    [REASON_TOO_FEW_HCAS] = "too_few_hcas",
    [REASON_NOT_ENTITLED] = "not_entitled",
    [REASON_TENANT_LIMIT] = "tenant_limit",
    [REASON_HCA_LIMIT] = "hca_limit",
    [REASON_NO_AGGREGATION_NODE] = "no_aggregation_node",
    [REASON_SWITCH_FULL] = "switch_full",
    [REASON_NO_LINKS] = "no_links",
    [REASON_DRIVER_ERROR] = "driver_error",
    [REASON_NO_ANSWER] = "no_answer",
};

const char *reason_word(enum reason reason)
{
    return words[reason];
}

enum reason reason_from_word(const char *word)
{
    for (int reason = 1; word && reason < REASON_COUNT; reason++)
        if (!strcmp(word, words[reason]))
            return (enum reason)reason;
    return REASON_NONE;
}
