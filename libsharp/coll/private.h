/* Inside libsharp_coll, which uses libsharp's public interface alone. */
#ifndef LIBSHARP_COLL_PRIVATE_H
#define LIBSHARP_COLL_PRIVATE_H

#include <stdbool.h>

#include "libsharp/coll/sharp/api/sharp_coll.h"
#include "libsharp/include/slurm-sharp/collectives.h"

struct sharp_coll_comm {
    struct sharp_group *group;
    size_t ranks;
    bool test_returns_errors;
};

/* Keeps the text for sharp_coll_strerror. A macro, so that analysers see its value: the status. */
#define coll_fail(status, text) (coll_remember(status, text), (status))
void coll_remember(enum sharp_coll_status status, const char *text);
/* The text of this thread's last failure. */
const char *coll_last_failure(void);
/* As coll_fail, for what libsharp has returned, which may be success. */
int coll_status(enum sharp_status status, const struct sharp_error *error);

#endif
