#include "cmd/trial/sweep.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "common/textfile.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    TYPE_COLUMN = 2,
    OPERATION_COLUMN = 3,
    TIME_TO_BUS_BANDWIDTH = 2, /* columns */
};

bool sweep_begins_at(const char *line)
{
    return strstr(line, "# nThread ") || strstr(line, "# Collective test starting: ");
}

bool sweep_names_other_test(const char *line)
{
    return strstr(line, "Collective test starting: ") && !strstr(line, "all_reduce");
}

/* The length of one label, as in "0:", "n1:", "[default0]:", "[0]" or a date and time; or 0. */
static size_t label_length(const char *text)
{
    size_t word = strcspn(text, SPACES);
    const char *close = strchr(text, ']');

    if (has_prefix(text, "<stdout>:"))
        return strlen("<stdout>:");
    if (*text == '[' && close)
        return (size_t)(close + 1 - text);
    if (*text == ':')
        return 1;
    if (word && text[word - 1] == ':')
        return word;
    /* No figure of the table goes on with a dash or a colon. */
    size_t digits = strspn(text, "0123456789");
    if (digits && (text[digits] == '-' || text[digits] == ':'))
        return word;
    return 0;
}

/* Launchers and collectors of logs each put a label of their own before every line. */
static char *skip_labels(char *line)
{
    char *at = line + strspn(line, SPACES);

    for (size_t length; (length = label_length(at));) {
        at += length;
        at += strspn(at, SPACES);
    }
    return at;
}

static void read_rank(struct sweep *sweep, const char *text)
{
    const char *pid_text = strstr(text, " Pid ");
    char host[65];

    if (!pid_text || sscanf(pid_text, " Pid %*[0-9] on %64s", host) != 1)
        return;
    text_make_printable(host);
    if (strtol(text + strlen("Rank "), NULL, 10) == 0) {
        if (sweep->has_rank_zero)
            sweep->is_split = true;
        sweep->has_rank_zero = true;
    }
    /* NCCL_TESTS_SPLIT makes several communicators, which compete for the trees. */
    const char *group = strstr(text, " Group ");
    if (group && strtol(group + strlen(" Group "), NULL, 10) != 0)
        sweep->is_split = true;
    sweep->ranks++;
    if (sweep->hosts.count < HOSTLIST_MAX_HOSTS && !strlist_contains(&sweep->hosts, host))
        (void)strlist_add(&sweep->hosts, host);
}

/* The columns differ between releases and with options, so the heading says where each is. */
static void read_heading(struct sweep *sweep, char *text)
{
    size_t wrong_count = 0;
    size_t column = 0;
    char *rest;

    sweep->columns = 0;
    sweep->time_column = 0;
    memset(sweep->wrong_columns, 0, sizeof sweep->wrong_columns);
    for (char *word = strtok_r(text, SPACES, &rest); word && column < SWEEP_MAX_CELLS;
         word = strtok_r(NULL, SPACES, &rest), column++) {
        if (!strcmp(word, "time") && !sweep->time_column)
            sweep->time_column = column;
        if (!strcmp(word, "#wrong") && wrong_count < COUNT_OF(sweep->wrong_columns))
            sweep->wrong_columns[wrong_count++] = column;
        /* Up to 2.11 this column is "error": a rounding error, which need not be 0. */
        if (!strcmp(word, "#wrong") || !strcmp(word, "error"))
            sweep->columns = column + 1;
    }
    if (sweep->time_column <= OPERATION_COLUMN ||
        sweep->time_column + TIME_TO_BUS_BANDWIDTH >= sweep->columns)
        sweep->columns = 0;
}

static void read_comment(struct sweep *sweep, char *text)
{
    if (has_prefix(text, "nThread ")) {
        sweep->has_begun = true;
        sweep->is_unchecked = strstr(text, "validation: 0") != NULL;
    } else if (has_prefix(text, "Collective test starting: ")) {
        sweep->is_other_test = sweep_names_other_test(text);
    } else if (has_prefix(text, "Rank ")) {
        read_rank(sweep, text);
    } else if (has_prefix(text, "size ") && strstr(text, "busbw")) {
        read_heading(sweep, text);
    } else if (has_prefix(text, "Out of bounds values")) {
        /* A line that is cut before its last word says neither. */
        if (strstr(text, " FAILED"))
            sweep->has_wrong_sums = true;
        if (strstr(text, " FAILED") || strstr(text, ": 0 OK"))
            sweep->has_ended = true;
    }
}

static bool parse_figure(const char *text, double *figure)
{
    char *end;

    *figure = strtod(text, &end);
    return end != text && !*end && isfinite(*figure);
}

static void keep_row(struct sweep *sweep, const struct sweep_row *row)
{
    size_t at = 0;

    if (sweep->row_count == SWEEP_MAX_ROWS || sweep_find_row(sweep, row->bytes))
        return;
    while (at < sweep->row_count && sweep->rows[at].bytes < row->bytes)
        at++;
    memmove(&sweep->rows[at + 1], &sweep->rows[at], (sweep->row_count - at) * sizeof *row);
    sweep->rows[at] = *row;
    sweep->row_count++;
}

static void finish_row(struct sweep *sweep)
{
    const char *operation = sweep->cells[OPERATION_COLUMN];
    char data[sizeof sweep->data];
    struct sweep_row row;
    double wrong;

    for (size_t i = 0; i < COUNT_OF(sweep->wrong_columns); i++)
        if (sweep->wrong_columns[i] &&
            parse_figure(sweep->cells[sweep->wrong_columns[i]], &wrong) && wrong > 0)
            sweep->has_wrong_sums = true;
    /* Older releases do not name the test. Only an all-reduce and a reduce-scatter lack a root. */
    if (!strcmp(operation, "none") || (sweep->time_column > OPERATION_COLUMN + 1 &&
                                       strcmp(sweep->cells[OPERATION_COLUMN + 1], "-1")))
        sweep->is_other_test = true;
    snprintf(data, sizeof data, "%.12s %.12s", sweep->cells[TYPE_COLUMN], operation);
    text_make_printable(data);
    if (!*sweep->data)
        memcpy(sweep->data, data, sizeof data);
    if (strcmp(sweep->data, data) || !number_parse(sweep->cells[0], 1, INT64_MAX, &row.bytes))
        return;
    if (!parse_figure(sweep->cells[sweep->time_column], &row.microseconds) ||
        !parse_figure(sweep->cells[sweep->time_column + TIME_TO_BUS_BANDWIDTH], &row.bus_bandwidth))
        return;
    if (row.microseconds >= 0.01 && row.microseconds < 1e12)
        keep_row(sweep, &row);
}

/* NCCL's line begins with "HOST:", and no space parts that from the cell before it. */
static void cut_nccl_line(const struct sweep *sweep, char *text)
{
    char *first = strchrnul(text, '\0');
    char prefix[80];

    for (size_t i = 0; i < sweep->hosts.count; i++) {
        snprintf(prefix, sizeof prefix, "%s:", sweep->hosts.items[i]);
        char *found = strstr(text, prefix);
        if (found && found < first)
            first = found;
    }
    *first = '\0';
}

/*
 * A row is printed in three pieces, and with NCCL_DEBUG each piece runs into one of NCCL's lines.
 * So cells are gathered across lines until the row is full.
 */
static void read_cells(struct sweep *sweep, char *text)
{
    char *words[SWEEP_MAX_CELLS];
    size_t count = 0;
    double figure;
    char *rest;

    if (!isdigit((unsigned char)*text))
        return;
    if (strstr(text, " NCCL "))
        cut_nccl_line(sweep, text);
    for (char *word = strtok_r(text, SPACES, &rest); word && count < SWEEP_MAX_CELLS;
         word = strtok_r(NULL, SPACES, &rest))
        words[count++] = word;
    if (!count || !parse_figure(words[0], &figure))
        return;
    bool begins_row = count > OPERATION_COLUMN && parse_figure(words[1], &figure) &&
                      islower((unsigned char)*words[TYPE_COLUMN]);
    if (begins_row)
        sweep->cell_count = 0;
    else if (!sweep->cell_count || count < 4 || !parse_figure(words[1], &figure))
        return;
    for (size_t i = 0; i < count && sweep->cell_count < sweep->columns; i++)
        snprintf(sweep->cells[sweep->cell_count++], sizeof sweep->cells[0], "%s", words[i]);
    if (sweep->cell_count < sweep->columns)
        return;
    finish_row(sweep);
    sweep->cell_count = 0;
}

/* Takes out a terminal's control sequences, each of which ends in a letter. */
static void remove_colour(char *line)
{
    char *out = line;

    for (const char *at = line; *at; at++) {
        if (!has_prefix(at, "\x1b[")) {
            *out++ = *at;
            continue;
        }
        at += 2 + strspn(at + 2, "0123456789;?");
        if (!*at)
            break;
    }
    *out = '\0';
}

void sweep_read_line(struct sweep *sweep, char *line)
{
    if (strchr(line, '\x1b'))
        remove_colour(line);
    if (has_prefix(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    char *text = skip_labels(line);

    if (*text == '#')
        read_comment(sweep, text + 1 + strspn(text + 1, SPACES));
    else if (sweep->columns)
        read_cells(sweep, text);
}

const struct sweep_row *sweep_find_row(const struct sweep *sweep, int64_t bytes)
{
    for (size_t i = 0; i < sweep->row_count; i++)
        if (sweep->rows[i].bytes == bytes)
            return &sweep->rows[i];
    return NULL;
}

void sweep_free(struct sweep *sweep)
{
    strlist_free(&sweep->hosts);
}
