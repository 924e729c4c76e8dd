#include "cmd/whatif/align.h"

#include <string.h>
#include <strings.h>

#include "cmd/moment.h"
#include "common/strlist.h"

enum {
    MAX_SHIFT = 63
};

static const char *const headings[] = {
    [FORM_WORD] = "",
    [FORM_TEXT] = "jobname,name,constraints,submitline,comment,admincomment,systemcomment,workdir,"
                  "extra,container,stdin,stdout,stderr,wckey,licenses,network,mcslabel",
    [FORM_LIST] = "nodelist,alloctres,reqtres,flags,partition",
    [FORM_JOB] = "jobid,jobidraw",
    [FORM_COUNT] =
        "nnodes,allocnodes,reqnodes,ncpus,alloccpus,reqcpus,ntasks,uid,gid,associd,dbindex,"
        "priority,elapsedraw,cputimeraw,qosraw,wckeyid,restarts",
    [FORM_TIME] = "submit,eligible,start,end",
    [FORM_DURATION] = "elapsed,cputime,suspended",
};

enum form form_of_heading(const char *letters)
{
    for (size_t form = FORM_TEXT; form < COUNT_OF(headings); form++)
        if (comma_list_contains(headings[form], letters))
            return (enum form)form;
    return FORM_WORD;
}

bool field_has_form(const char *text, enum form form)
{
    bool is_number = *text >= '0' && *text <= '9';
    int64_t value;

    switch (form) {
    case FORM_JOB:
        return is_number && !strpbrk(text, " /:=");
    case FORM_COUNT: /* sacct writes large ones as 2K */
        return !*text || (is_number && !text[strspn(text, "0123456789.KMG")]);
    case FORM_TIME:
        return !strcasecmp(text, "Unknown") || !strcasecmp(text, "None") ||
               (strlen(text) > 8 && moment_parse(text, false, &value, NULL) == 0);
    case FORM_DURATION:
        return !*text || !strcmp(text, "INVALID") ||
               (strchr(text, ':') && field_duration(text, &value));
    default:
        return true;
    }
}

/* The shifts, of those given, under which the column's field has its form. */
static uint64_t keep_fitting(const struct layout *layout, const struct fields *row, size_t column,
                             uint64_t shifts)
{
    for (size_t shift = 0; shift <= row->count - layout->width; shift++)
        if (shifts >> shift & 1 &&
            !field_has_form(row->items[column + shift], layout->forms[column]))
            shifts &= ~(UINT64_C(1) << shift);
    return shifts;
}

static bool spills(const struct layout *layout, size_t column)
{
    return layout->forms[column] == FORM_TEXT ||
           (layout->forms[column] == FORM_LIST && layout->lists_spill);
}

bool align_row(const struct layout *layout, const struct fields *row,
               uint64_t shifts[FIELDS_MAX + 1])
{
    if (row->count < layout->width || row->count > FIELDS_MAX ||
        row->count - layout->width > MAX_SHIFT)
        return false;
    uint64_t last = UINT64_C(1) << (row->count - layout->width), all = last | (last - 1);

    /* From the left: a text can shift all that follows it by any more. */
    shifts[0] = 1;
    for (size_t column = 0; column < layout->width; column++) {
        uint64_t fitting = shifts[column] = keep_fitting(layout, row, column, shifts[column]);
        shifts[column + 1] = spills(layout, column) ? (fitting | -fitting) & all : fitting;
    }
    /* From the right: the last column must end with the last field. */
    shifts[layout->width] &= last;
    for (size_t column = layout->width; column-- > 0;) {
        uint64_t after = shifts[column + 1];
        shifts[column] &=
            spills(layout, column) && after ? UINT64_MAX >> __builtin_clzll(after) : after;
    }
    return shifts[0] != 0;
}
