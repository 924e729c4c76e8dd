/*
 * What one look at the fabric found. As text it is ibnetdiscover's plain form, and then lines that
 * a reader of that form takes for comments:
 *
 *     #sharp manager PORT_GUID           a subnet manager runs there
 *     #sharp silent SWITCH_GUID PORT     the port may have a cable, but nothing answered
 *     #sharp pkeys PORT_GUID PKEY...     all that is in the port's table
 *     #sharp end
 */
#ifndef MODEL_FABRIC_SURVEY_H
#define MODEL_FABRIC_SURVEY_H

#include "model/fabric/builder.h"

enum {
    SURVEY_MAX_MARKS = 1 << 22
};

struct mark {
    uint64_t guid;
    uint16_t value;
};

struct marks {
    struct mark *items; /* once read, by GUID and value */
    size_t count, capacity;
};

/* Zero, with the builder's source, is empty. */
struct survey {
    struct builder builder;
    struct marks silent; /* a switch and a port */
    struct marks pkeys;  /* a port and a PKey; every port whose table was read has PKey 0 */
};

int marks_add(struct marks *marks, uint64_t guid, uint16_t value, struct error *error);
bool marks_have(const struct marks *marks, uint64_t guid, uint16_t value);

/* Fills an empty survey and checks its builder. Text without the last line is refused. */
int survey_read(struct survey *survey, const char *bytes, size_t count, struct error *error);
/* The caller frees it; NULL on failure. */
char *survey_write(struct survey *survey, struct error *error);
void survey_free(struct survey *survey);

#endif
