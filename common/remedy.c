#include "common/remedy.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/finding.h"

const char *remedy_drain(const char *place, char command[REMEDY_SIZE])
{
    const char *reason = "refused by the SHARP manager";
    char word[256];
    size_t length = 0;

    if (!strcmp(place, PLACE_ALL))
        reason = "no answer from the SHARP manager";
    /* The name comes from a log or from the fabric, and root will paste it. */
    for (; *place && length + 3 <= sizeof word; place++) {
        if (!isalnum((unsigned char)*place) && !strchr("/_-.:", *place))
            word[length++] = '\\';
        word[length++] = *place;
    }
    word[length] = '\0';
    snprintf(command, REMEDY_SIZE, "sharp_cmd drain %s --reason '%s'", word, reason);
    return command;
}

static void check_fault(json_object *findings, json_object *fault)
{
    const char *place = json_get_text(fault, "place", NULL);
    const char *job = json_get_text(fault, "job", NULL);
    char command[REMEDY_SIZE], mend[REMEDY_SIZE + 64], what[256];

    if (!strcmp(place, PLACE_ALL))
        snprintf(what, sizeof what, "NVIDIA's manager did not answer");
    else
        snprintf(what, sizeof what, "NVIDIA's manager refused adapter %.200s", place);
    remedy_drain(place, command);
    if (json_get_bool(fault, "trial")) {
        finding_fault(findings, "manager", command, "%s in a trial, so grants are false", what);
        return;
    }
    /* A log is its owner's word, so it gives only a warning. */
    snprintf(mend, sizeof mend, "confirm it with sharp_cmd trial, then: %s", command);
    if (job)
        finding_warning(findings, "manager", mend, "%s, says the log of job %s", what, job);
    else
        finding_warning(findings, "manager", mend, "%s, says a job's log", what);
}

void remedy_check_faults(json_object *findings, json_object *status)
{
    json_object *faults = json_get(status, "reported_faults", json_type_array);
    bool has_hidden = false;

    for (size_t i = 0; i < json_length(faults); i++) {
        json_object *fault = json_object_array_get_idx(faults, i);
        if (json_get_text(fault, "place", NULL))
            check_fault(findings, fault);
        else
            has_hidden = true;
    }
    if (has_hidden)
        finding_warning(findings, "manager", "sharp_cmd status names them to root",
                        "NVIDIA's manager is reported to have refused adapters");
}
