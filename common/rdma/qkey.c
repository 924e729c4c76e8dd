/* The part of ud.h that needs no rdma-core. */
#include <stdlib.h>

#include "common/number.h"
#include "common/rdma/ud.h"

int ud_read_qkey_choice(bool *user_qkey, struct error *error)
{
    const char *text = getenv("SHARP_USE_USER_QKEY");

    *user_qkey = false;
    if (text && *text && !boolean_parse(text, user_qkey))
        return fail(error, "SHARP_USE_USER_QKEY must be TRUE or FALSE, not \"%.40s\"", text);
    return 0;
}
