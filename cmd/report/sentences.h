/* A period in a few plain sentences, which the text and the page share. */
#ifndef CMD_REPORT_SENTENCES_H
#define CMD_REPORT_SENTENCES_H

#include "common/json.h"

/* An array of texts, for a reply that digest_reply has had. Without memory, NULL or spoilt. */
json_object *sentences_of(json_object *report);

#endif
