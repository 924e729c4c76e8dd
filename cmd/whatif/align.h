/*
 * Finding a row's columns when it has more fields than its header. sacct quotes nothing, so a job's
 * name, constraints or command may hold the delimiter. The columns with a known form, such as times
 * and counts, then show where each text ends.
 */
#ifndef CMD_WHATIF_ALIGN_H
#define CMD_WHATIF_ALIGN_H

#include "common/fields.h"

enum form {
    FORM_WORD, /* anything but the delimiter */
    FORM_TEXT, /* anything, new lines too */
    FORM_LIST, /* items with commas between */
    FORM_JOB,
    FORM_COUNT,
    FORM_TIME,
    FORM_DURATION,
};

struct layout {
    enum form forms[FIELDS_MAX];
    size_t width;
    bool lists_spill; /* the delimiter is a comma */
};

/* The form of sacct's column with that heading, which is given in letters only. */
enum form form_of_heading(const char *letters);
bool field_has_form(const char *text, enum form form);

/*
 * Sets shifts[c] to a bit for each number of fields by which column c may be shifted to the right,
 * for c up to the width. Returns false if the row has no reading at all.
 */
bool align_row(const struct layout *layout, const struct fields *row,
               uint64_t shifts[FIELDS_MAX + 1]);

#endif
