/* The Standard Workload Format of the Parallel Workloads Archive. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "cmd/whatif/trace.h"
#include "common/number.h"

enum swf_field {
    SWF_JOB,
    SWF_SUBMIT,
    SWF_WAIT,
    SWF_RUN_TIME,
    SWF_PROCESSORS,
    SWF_ASKED_PROCESSORS = 7,
    SWF_ASKED_TIME,
    SWF_USER = 11,
    SWF_GROUP,
    SWF_FIELDS = 18,
};

/* What the header says of the machine; 0 if nothing. */
struct machine {
    int64_t nodes, processors;
};

bool swf_begins(const char *text)
{
    size_t fields = 0;

    text += strspn(text, " \t\r\n");
    /* A spreadsheet's empty row starts with a semicolon too. */
    if (*text == ';')
        return strcasestr(text, "; Version:") || strcasestr(text, "MaxNodes:") ||
               strcasestr(text, "MaxProcs:");
    for (size_t length; (length = strspn(text, "0123456789.-")); fields++)
        text += length + strspn(text + length, " \t");
    return fields >= SWF_FIELDS;
}

static void read_header_line(char *line, struct machine *machine)
{
    char *value = line + strspn(line, "; \t"), *key = strsep(&value, ":");
    int64_t *number = !strcasecmp(key, "MaxNodes")   ? &machine->nodes
                      : !strcasecmp(key, "MaxProcs") ? &machine->processors
                                                     : NULL;

    if (number && value)
        *number = strtoll(value, NULL, 10);
}

static int read_job(struct trace *trace, char *line, const struct machine *machine,
                    struct error *error)
{
    char *texts[SWF_FIELDS], *place, *end;
    int64_t values[SWF_FIELDS];
    size_t count = 0;

    /* Some archives add columns of their own, which need not be numbers. */
    for (char *text = strtok_r(line, " \t", &place); text && count < SWF_FIELDS;
         text = strtok_r(NULL, " \t", &place), count++) {
        double value = strtod(text, &end);
        if (*end || !(value >= -1 && value < 1e12))
            return fail(error,
                        "\"%.40s\" is no number, and this file is in the Standard Workload Format",
                        text);
        texts[count] = text;
        values[count] = (int64_t)value;
    }
    if (count != SWF_FIELDS)
        return fail(error, "%zu fields, where the Standard Workload Format has %d", count,
                    SWF_FIELDS);
    int64_t processors = values[values[SWF_PROCESSORS] > 0 ? SWF_PROCESSORS : SWF_ASKED_PROCESSORS];
    int64_t per_node = machine->nodes > 0 && machine->processors > machine->nodes
                           ? machine->processors / machine->nodes
                           : 1;
    int64_t nodes = processors / per_node + (processors % per_node > 0);
    if (nodes > TRACE_MAX_NODES)
        return fail(error, "%" PRId64 " is too many nodes", nodes);
    if (processors <= 0 || values[SWF_RUN_TIME] < 0 || values[SWF_SUBMIT] < 0) {
        trace->never_started++;
        return 0;
    }
    struct trace_job job = {.name = texts[SWF_JOB],
                            .tenant = values[SWF_GROUP] >= 0  ? texts[SWF_GROUP]
                                      : values[SWF_USER] >= 0 ? texts[SWF_USER]
                                                              : "default",
                            .start =
                                values[SWF_SUBMIT] + (values[SWF_WAIT] > 0 ? values[SWF_WAIT] : 0),
                            .duration = values[SWF_RUN_TIME],
                            .limit = MAX(values[SWF_ASKED_TIME], 0),
                            .nodes = (uint32_t)nodes,
                            .line = trace->file.line};
    return trace_add_job(trace, &job, error);
}

int swf_read(struct trace *trace, struct error *error)
{
    struct machine machine = {0};

    for (char *line; (line = textfile_next(&trace->file));) {
        if (*line == ';')
            read_header_line(line, &machine);
        else if (*line && read_job(trace, line, &machine, error) < 0)
            return textfile_fail(&trace->file, error, "%s", error->text);
    }
    return 0;
}
