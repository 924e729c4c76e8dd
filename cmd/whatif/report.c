#include "cmd/whatif/report.h"

#include <string.h>

#include "cmd/page.h"

enum {
    COPIED_WITH_ITS_FORM = 2 /* json-c then leaves the original's way of printing behind */
};

/*
 * A sum prints with four decimals, and rounding that again could miss the table's figure, so the
 * page gets every digit. The plots' points, which are in arrays, need no more. A seed goes as a
 * text, since a script's numbers end at 2^53.
 */
static int copy_exactly(json_object *from, json_object *parent, const char *key, size_t index,
                        json_object **to)
{
    if (key && json_object_is_type(from, json_type_double))
        *to = json_object_new_double(json_object_get_double(from));
    else if (key && !strcmp(key, "seed"))
        *to = json_object_new_string(json_object_get_string(from));
    else
        return json_c_shallow_copy_default(from, parent, key, index, to);
    return *to ? COPIED_WITH_ITS_FORM : -1;
}

int report_write(const char *path, json_object *report, struct error *error)
{
    static const struct page page = {.title = "slurm-sharp replay",
                                     .body = &page_report_html,
                                     .scripts = {&page_report_js, &page_worth_js}};
    json_object *exact = NULL;
    bool copied = json_is_whole(report) && json_object_deep_copy(report, &exact, copy_exactly) == 0;
    int result = copied ? page_write(path, &page, exact, error) : fail_memory(error);

    json_object_put(exact);
    return result;
}
