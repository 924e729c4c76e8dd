#include "model/fabric/survey.h"

#include <string.h>

#include "common/number.h"
#include "model/fabric/array.h"
#include "model/fabric/scan.h"

#define MARK "#sharp "

int marks_add(struct marks *marks, uint64_t guid, uint16_t value, struct error *error)
{
    if (marks->count == SURVEY_MAX_MARKS)
        return fail(error, "more than %d PKeys or silent ports", SURVEY_MAX_MARKS);
    struct mark *items =
        array_make_room(marks->items, marks->count, &marks->capacity, sizeof *items);
    if (!items)
        return fail_memory(error);
    marks->items = items;
    items[marks->count++] = (struct mark){guid, value};
    return 0;
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;

    return a->guid != b->guid ? order_of(a->guid, b->guid) : a->value - b->value;
}

static void marks_sort(struct marks *marks)
{
    array_sort(marks->items, marks->count, sizeof *marks->items, compare_marks);
}

bool marks_have(const struct marks *marks, uint64_t guid, uint16_t value)
{
    const struct mark wanted = {guid, value};

    return marks->count &&
           bsearch(&wanted, marks->items, marks->count, sizeof *marks->items, compare_marks);
}

static int read_mark(struct survey *survey, struct marks *managers, char *at, struct error *error)
{
    uint64_t guid, pkey = 0;
    uint8_t port;

    if (scan_literal(&at, "manager") && scan_hex(&at, &guid))
        return marks_add(managers, guid, 0, error);
    if (scan_literal(&at, "silent") && scan_hex(&at, &guid) && scan_port(&at, 10, &port))
        return marks_add(&survey->silent, guid, port, error);
    if (!scan_literal(&at, "pkeys") || !scan_hex(&at, &guid))
        return fail(error, "%s: a " MARK "line is not understood", survey->builder.source);
    do {
        if (marks_add(&survey->pkeys, guid, (uint16_t)pkey, error) < 0)
            return -1;
    } while (scan_hex(&at, &pkey) && pkey <= UINT16_MAX);
    return 0;
}

static int read_marks(struct survey *survey, struct marks *managers, const char *bytes,
                      size_t count, struct error *error)
{
    struct textfile file;
    bool has_end = false;
    int result = 0;

    if (textfile_from_bytes(&file, survey->builder.source, bytes, count, error) < 0)
        return -1;
    for (char *line; result == 0 && !has_end && (line = textfile_next(&file));)
        if (!(has_end = !strcmp(line, MARK "end")) && scan_literal(&line, MARK))
            result = read_mark(survey, managers, line, error);
    textfile_close(&file);
    marks_sort(managers);
    marks_sort(&survey->silent);
    marks_sort(&survey->pkeys);
    return result < 0 || has_end ? result : fail(error, "%s is cut short", survey->builder.source);
}

int survey_read(struct survey *survey, const char *bytes, size_t count, struct error *error)
{
    const char *marks = memmem(bytes, count, "\n" MARK, strlen("\n" MARK));
    size_t plain = marks ? (size_t)(marks + 1 - bytes) : count;
    struct builder *builder = &survey->builder;
    struct marks managers = {0};
    struct textfile file;
    bool whole = read_marks(survey, &managers, bytes + plain, count - plain, error) == 0 &&
                 textfile_from_bytes(&file, builder->source, bytes, plain, error) == 0 &&
                 builder_read(builder, &file, error) == 0 && builder_check(builder, error) == 0;

    for (size_t i = 0; whole && i < builder->link_count; i++) {
        struct link_end *end = &builder->links[i].near;
        end->runs_subnet_manager = marks_have(&managers, end->port_guid, 0);
    }
    free(managers.items);
    return whole ? 0 : -1;
}

static void write_marks(const struct survey *survey, struct buffer *text)
{
    for (size_t i = 0; i < survey->builder.link_count; i++) {
        const struct link_end *end = &survey->builder.links[i].near;
        if (end->runs_subnet_manager && end->kind == NODE_ADAPTER)
            buffer_printf(text, "\n" MARK "manager " GUID_FORMAT, end->port_guid);
    }
    for (size_t i = 0; i < survey->silent.count; i++)
        buffer_printf(text, "\n" MARK "silent " GUID_FORMAT " %u", survey->silent.items[i].guid,
                      survey->silent.items[i].value);
    for (size_t i = 0; i < survey->pkeys.count; i++) {
        const struct mark *mark = &survey->pkeys.items[i];
        if (i == 0 || mark->guid != mark[-1].guid)
            buffer_printf(text, "\n" MARK "pkeys " GUID_FORMAT, mark->guid);
        if (mark->value)
            buffer_printf(text, " 0x%04x", mark->value);
    }
    buffer_printf(text, "\n" MARK "end\n");
}

char *survey_write(struct survey *survey, struct error *error)
{
    char *plain = builder_write(&survey->builder, error);
    struct buffer text = {0};

    if (!plain)
        return NULL;
    buffer_append(&text, plain, strlen(plain));
    free(plain);
    write_marks(survey, &text);
    char *result = buffer_take(&text);
    if (!result)
        error_format(error, "out of memory");
    return result;
}

void survey_free(struct survey *survey)
{
    builder_free(&survey->builder);
    free(survey->silent.items);
    free(survey->pkeys.items);
    survey->silent = survey->pkeys = (struct marks){0};
}
