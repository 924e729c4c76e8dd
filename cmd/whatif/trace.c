#include "cmd/whatif/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "cmd/moment.h"
#include "cmd/whatif/align.h"
#include "common/hostlist.h"

#define SACCT_HINT "sacct -a -X -P -o JobID,Account,Start,End,NodeList"
#define HEADING_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_ "
#define STILL_RUNNING (-1)

enum {
    MAX_LINES_ABOVE_HEADER = 20,
    MAX_HEADER = 8192,
    MAX_DELIMITER = 8,
    MAX_LINES_IN_ROW = 1000,
    UNLIMITED_SECONDS = 365 * 24 * 3600, /* what Slurm's backfill assumes */
};

enum column {
    COLUMN_JOB,
    COLUMN_TENANT,
    COLUMN_USER,
    COLUMN_SUBMIT,
    COLUMN_START,
    COLUMN_END,
    COLUMN_DURATION,
    COLUMN_LIMIT,
    COLUMN_LIMIT_MINUTES,
    COLUMN_NODES,
    COLUMN_HOSTS,
    COLUMNS
};

/* Compared without case, and without anything but letters. */
static const char *const column_names[COLUMNS] = {
    [COLUMN_JOB] = "job,jobid,jobidraw",
    [COLUMN_TENANT] = "tenant,account",
    [COLUMN_USER] = "user",
    [COLUMN_SUBMIT] = "submits,submit",
    [COLUMN_START] = "starts,start",
    [COLUMN_END] = "ends,end",
    [COLUMN_DURATION] = "durations,duration,elapsed,elapsedraw",
    [COLUMN_LIMIT] = "limits,timelimit",
    [COLUMN_LIMIT_MINUTES] = "timelimitraw",
    [COLUMN_NODES] = "nodes,nnodes,allocnodes",
    [COLUMN_HOSTS] = "nodelist",
};

struct reader {
    struct trace *trace;
    char delimiter[MAX_DELIMITER + 1];
    int positions[COLUMNS]; /* -1 if absent */
    struct layout layout;
    size_t first_text; /* the first column of free text; the width if there is none */
    char *next_line;   /* if one was read ahead */
    unsigned line;     /* where the row begins */
    const char *header;
    struct fields row;
    size_t steps;
    int64_t latest; /* the last moment that the trace mentions */
};

static const char *letters_of(const char *heading, char letters[32])
{
    size_t length = 0;

    for (; *heading && length < 31; heading++)
        if ((*heading | 0x20) >= 'a' && (*heading | 0x20) <= 'z')
            letters[length++] = *heading;
    letters[length] = '\0';
    return letters;
}

static bool names_column(const char *heading, enum column column)
{
    char letters[32];

    return *letters_of(heading, letters) && comma_list_contains(column_names[column], letters);
}

static bool has(const struct reader *reader, enum column column)
{
    return reader->positions[column] >= 0;
}

/* Returns how many of the columns the line names. */
static int try_header(struct reader *reader, const char *line, const char *delimiter)
{
    char copy[MAX_HEADER], letters[32];
    struct fields headings;
    int found = 0;

    snprintf(copy, sizeof copy, "%s", line);
    if (!fields_split(&headings, copy, delimiter) || headings.count > FIELDS_MAX)
        return 0;
    for (enum column column = 0; column < COLUMNS; column++) {
        reader->positions[column] = -1;
        for (size_t i = headings.count; i-- > 0;)
            if (names_column(headings.items[i], column))
                reader->positions[column] = (int)i;
        found += has(reader, column);
    }
    snprintf(reader->delimiter, sizeof reader->delimiter, "%s", delimiter);
    reader->layout.lists_spill = !strcmp(delimiter, ",");
    reader->first_text = headings.count;
    for (size_t i = headings.count; i-- > 0;)
        if ((reader->layout.forms[i] = form_of_heading(letters_of(headings.items[i], letters))) ==
            FORM_TEXT)
            reader->first_text = i;
    reader->layout.width = headings.count;
    reader->header = line;
    return found;
}

static int check_columns(const struct reader *reader, struct error *error)
{
    const char *lacking = NULL;

    if (!has(reader, COLUMN_JOB))
        lacking = "job or JobID";
    else if (!has(reader, COLUMN_START) && !has(reader, COLUMN_SUBMIT))
        lacking = "start_s, submit_s or Start";
    else if (!has(reader, COLUMN_DURATION) &&
             !(has(reader, COLUMN_END) && has(reader, COLUMN_START)))
        lacking = "duration_s, Elapsed, or Start and End";
    else if (!has(reader, COLUMN_NODES) && !has(reader, COLUMN_HOSTS))
        lacking = "nodes or NodeList";
    if (!lacking)
        return 0;
    return textfile_fail(&reader->trace->file, error,
                         "the header lacks %s; for Slurm's records, run " SACCT_HINT, lacking);
}

static int read_header(struct reader *reader, struct error *error)
{
    struct textfile *file = &reader->trace->file;

    for (const char *line; file->line <= MAX_LINES_ABOVE_HEADER && (line = textfile_next(file));) {
        /* sacct --delimiter takes any text, which is then what follows the first heading. */
        char own[MAX_DELIMITER + 1];
        const char *after = line + strspn(line, HEADING_CHARACTERS),
                   *delimiters[] = {own, "|", ",", ";", "\t"};
        snprintf(own, sizeof own, "%.*s", (int)strcspn(after, HEADING_CHARACTERS "\""), after);
        for (size_t i = after > line && *own && !strpbrk(own, ",;\t") ? 0 : 1;
             i < COUNT_OF(delimiters) && *line != '#'; i++)
            if (try_header(reader, line, delimiters[i]) >= 2 && !strstr(line, "sacct "))
                return check_columns(reader, error);
    }
    return fail(error,
                "%s has no header such as job,start_s,duration_s,nodes,tenant; for Slurm's "
                "records, run " SACCT_HINT,
                file->name);
}

static const char *cell(const struct reader *reader, enum column column)
{
    bool present = has(reader, column) && (size_t)reader->positions[column] < reader->row.count;

    return present ? reader->row.items[reader->positions[column]] : "";
}

static bool is_unknown(const char *text)
{
    return !strcasecmp(text, "Unknown") || !strcasecmp(text, "None") ||
           !strcasecmp(text, "None assigned");
}

static int read_time(const struct reader *reader, enum column column, int64_t *seconds,
                     struct error *error)
{
    return moment_parse(cell(reader, column), false, seconds, error);
}

/* An end before the start comes of the clocks going back; the elapsed time is right even then. */
static int read_duration(const struct reader *reader, struct trace_job *job, struct error *error)
{
    const char *end_text = cell(reader, COLUMN_END), *text = cell(reader, COLUMN_DURATION);
    int64_t end;

    if (has(reader, COLUMN_START) && *end_text && !is_unknown(end_text)) {
        if (read_time(reader, COLUMN_END, &end, error) < 0)
            return -1;
        if ((job->duration = end - job->start) >= 0)
            return 0;
        if (!has(reader, COLUMN_DURATION))
            return fail(error, "the job ends before it starts; run sacct with TZ=UTC");
    }
    job->duration = STILL_RUNNING;
    if ((!has(reader, COLUMN_DURATION) && is_unknown(end_text)) ||
        field_duration(text, &job->duration))
        return 0;
    return fail(error, "\"%.40s\" is no duration: give whole seconds, or [DAYS-]HH:MM:SS", text);
}

static int read_limit(const struct reader *reader, struct trace_job *job, struct error *error)
{
    bool is_in_minutes = !has(reader, COLUMN_LIMIT);
    const char *text = cell(reader, is_in_minutes ? COLUMN_LIMIT_MINUTES : COLUMN_LIMIT);

    if (!*text || is_unknown(text) || comma_list_contains("Partition_Limit,INVALID", text))
        return 0;
    if (!strcasecmp(text, "UNLIMITED")) {
        job->limit = UNLIMITED_SECONDS;
        return 0;
    }
    if (!field_duration(text, &job->limit))
        return fail(error, "\"%.40s\" is no time limit", text);
    if (is_in_minutes)
        job->limit = 60 * MIN(job->limit, UNLIMITED_SECONDS / 60);
    return 0;
}

static int read_nodes(const struct reader *reader, struct trace_job *job, struct error *error)
{
    struct strlist hosts = {0};
    int64_t count;

    if (has(reader, COLUMN_HOSTS)) {
        job->hosts = cell(reader, COLUMN_HOSTS);
        if (hostlist_expand(job->hosts, &hosts, error) < 0)
            return -1;
        job->nodes = (uint32_t)hosts.count;
        strlist_free(&hosts);
        return job->nodes ? 0 : fail(error, "the node list is empty");
    }
    if (!field_count(cell(reader, COLUMN_NODES), &count) || count < 1 || count > TRACE_MAX_NODES)
        return fail(error, "\"%.40s\" is no number of nodes", cell(reader, COLUMN_NODES));
    job->nodes = (uint32_t)count;
    return 0;
}

int trace_add_job(struct trace *trace, const struct trace_job *job, struct error *error)
{
    if (job->nodes == 1) {
        trace->one_node++;
        trace->one_node_seconds += job->duration > 0 ? job->duration : 0;
        return 0;
    }
    if (trace->count == trace->capacity) {
        struct trace_job *jobs = reallocarray(trace->jobs, trace->capacity * 2 + 64, sizeof *jobs);
        if (!jobs)
            return fail_memory(error);
        trace->jobs = jobs;
        trace->capacity = trace->capacity * 2 + 64;
    }
    trace->jobs[trace->count++] = *job;
    return 0;
}

static int read_job(struct reader *reader, struct error *error)
{
    struct trace *trace = reader->trace;
    struct trace_job job = {.name = cell(reader, COLUMN_JOB), .line = reader->line};
    enum column start = has(reader, COLUMN_START) ? COLUMN_START : COLUMN_SUBMIT;

    bool is_sacct =
        trace->has_hosts || (reader->layout.forms[reader->positions[COLUMN_JOB]] == FORM_JOB &&
                             field_has_form(job.name, FORM_JOB));
    if (is_sacct && strchr(job.name, '.')) {
        reader->steps++; /* its job has a line of its own */
        return 0;
    }
    if (!strcasecmp(job.name, "total") || !strcasecmp(job.name, "sum"))
        return fail(error, "\"%s\" is a row of totals, and no job: delete it", job.name);
    if (is_unknown(cell(reader, start)) || is_unknown(cell(reader, COLUMN_HOSTS))) {
        trace->never_started++;
        return 0;
    }
    if (read_time(reader, start, &job.start, error) < 0 || read_duration(reader, &job, error) < 0 ||
        read_limit(reader, &job, error) < 0 || read_nodes(reader, &job, error) < 0)
        return -1;
    int64_t end = job.start + (job.duration > 0 ? job.duration : 0);
    reader->latest = end > reader->latest ? end : reader->latest;
    job.tenant = cell(reader, *cell(reader, COLUMN_TENANT) ? COLUMN_TENANT : COLUMN_USER);
    job.tenant = *job.tenant ? job.tenant : "default";
    return trace_add_job(trace, &job, error);
}

static char *next_line(struct reader *reader)
{
    char *line = reader->next_line ? reader->next_line : textfile_next(&reader->trace->file);

    reader->next_line = NULL;
    return line;
}

/* Splits a copy, which the caller frees. NULL if the quotation marks are wrong, or memory is short.
 */
static char *split_copy(const struct reader *reader, const char *line, struct fields *fields)
{
    char *copy = strdup(line);

    if (copy && fields_split(fields, copy, reader->delimiter))
        return copy;
    free(copy);
    return NULL;
}

static bool is_whole_row(const struct reader *reader, const char *line)
{
    uint64_t shifts[FIELDS_MAX + 1];
    struct fields fields;
    char *copy = split_copy(reader, line, &fields);
    bool is_whole = copy && align_row(&reader->layout, &fields, shifts);

    free(copy);
    return is_whole;
}

/* Whether the line is sure to begin a row, and so cannot go on with a text of the one before. */
static bool begins_row(const struct reader *reader, const char *line)
{
    size_t job = (size_t)reader->positions[COLUMN_JOB];
    struct fields fields;

    if (!strcmp(line, reader->header))
        return true;
    if (job > reader->first_text)
        return is_whole_row(reader, line);
    char *copy = split_copy(reader, line, &fields);
    bool begins = copy && fields.count > job + 1 && *fields.items[job] &&
                  field_has_form(fields.items[job], reader->layout.forms[job]);
    free(copy);
    return begins;
}

/* Joins to the line, in place, those that go on with one of its texts. */
static void join_continuations(struct reader *reader, char *line)
{
    bool ends_in_text = reader->layout.forms[reader->layout.width - 1] == FORM_TEXT;
    bool can_tell = (size_t)reader->positions[COLUMN_JOB] < reader->first_text;

    if (reader->first_text == reader->layout.width || !*line || *line == '#' ||
        !strcmp(line, reader->header))
        return;
    for (unsigned lines = 1; lines < MAX_LINES_IN_ROW; lines++) {
        if ((!ends_in_text || !can_tell) && is_whole_row(reader, line))
            return;
        char *next = reader->next_line = next_line(reader), *end = line + strlen(line);
        if (!next || begins_row(reader, next))
            return;
        reader->next_line = NULL;
        if (*next)
            memset(end, ' ', (size_t)(next - end));
    }
}

static int fail_to_align(const struct reader *reader, const char *cause, struct error *error)
{
    return fail(error,
                "%zu fields, where the header has %zu: %s; leave those columns out, as " SACCT_HINT
                " does, or give sacct a --delimiter that no text has",
                reader->row.count, reader->layout.width, cause);
}

/* Moves each field that is needed to where the header has it. */
static int realign(struct reader *reader, struct error *error)
{
    const struct fields row = reader->row;
    uint64_t shifts[FIELDS_MAX + 1];

    if (!align_row(&reader->layout, &row, shifts))
        return reader->first_text == reader->layout.width
                   ? fail(error, "%zu fields, where the header has %zu", row.count,
                          reader->layout.width)
                   : fail_to_align(reader,
                                   "a text such as a job's name holds the delimiter, and the rest "
                                   "does not fit",
                                   error);
    for (enum column column = 0; column < COLUMNS; column++) {
        if (!has(reader, column))
            continue;
        size_t at = (size_t)reader->positions[column];
        uint64_t starts = shifts[at], ends = column == COLUMN_HOSTS ? shifts[at + 1] : starts;
        size_t first = at + (size_t)__builtin_ctzll(starts),
               last = at + (size_t)__builtin_ctzll(ends);
        if (starts & (starts - 1) || ends & (ends - 1))
            return fail_to_align(
                reader,
                "several texts may hold the delimiter, so the row has more than one reading",
                error);
        for (size_t i = first; i < last; i++) /* a node list's own commas */
            memset(row.items[i] + strlen(row.items[i]), ',',
                   (size_t)(row.items[i + 1] - row.items[i]) - strlen(row.items[i]));
        reader->row.items[at] = row.items[first];
    }
    return 0;
}

static int read_row(struct reader *reader, char *line, struct error *error)
{
    /* Files that are joined repeat their header. */
    if (!strcmp(line, reader->header))
        return 0;
    bool has_hash = *line == '#', is_split = fields_split(&reader->row, line, reader->delimiter);
    /* A comment, unless it has a row's shape: #N/A is how a spreadsheet says that it lost a name.
     */
    if (has_hash && (!is_split || reader->row.count != reader->layout.width))
        return 0;
    if (!is_split)
        return fail(error, "a quotation mark is out of place");
    if (fields_are_empty(&reader->row))
        return 0;
    /* Tabs at a line's end are trimmed away with the empty fields between them. */
    if (reader->row.count < reader->layout.width && *reader->delimiter != '\t')
        return fail(error, "%zu fields, where the header has %zu", reader->row.count,
                    reader->layout.width);
    if (reader->row.count > reader->layout.width && realign(reader, error) < 0)
        return -1;
    return read_job(reader, error);
}

static int read_rows(struct reader *reader, struct error *error)
{
    struct textfile *file = &reader->trace->file;

    if (read_header(reader, error) < 0)
        return -1;
    reader->trace->has_hosts = has(reader, COLUMN_HOSTS);
    for (char *line; (line = next_line(reader));) {
        reader->line = file->line;
        join_continuations(reader, line);
        if (read_row(reader, line, error) < 0)
            return fail(error, "%s:%u: %s", file->name, reader->line, error->text);
    }
    return 0;
}

static int by_start(const void *left, const void *right)
{
    const struct trace_job *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

int trace_load(struct trace *trace, const char *path, struct error *error)
{
    struct reader reader = {.trace = trace};

    *trace = (struct trace){0};
    if (textfile_open(&trace->file, path, error) < 0 ||
        (swf_begins(trace->file.text) ? swf_read(trace, error) : read_rows(&reader, error)) < 0)
        return -1;
    if (trace->count == 0 && reader.steps && !trace->one_node && !trace->never_started)
        return fail(error, "%s has only steps: a job's id has no '.', as 12.0 has", path);
    if (trace->count == 0)
        return fail(error, "%s has no job that ran on two nodes or more", path);
    for (struct trace_job *job = trace->jobs; job < trace->jobs + trace->count; job++)
        if (job->duration == STILL_RUNNING)
            job->duration = reader.latest + 1 - job->start;
    qsort(trace->jobs, trace->count, sizeof *trace->jobs, by_start);
    return 0;
}

void trace_free(struct trace *trace)
{
    textfile_close(&trace->file);
    free(trace->jobs);
}
