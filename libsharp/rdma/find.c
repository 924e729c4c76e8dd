#include "libsharp/rdma/find.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/number.h"

int record_source_read(enum record_source *source, struct error *error)
{
    const char *text = getenv("SHARP_SR_QUERY_SOURCE");
    int64_t number = RECORD_FROM_EITHER;

    if (text && *text && !number_parse(text, RECORD_FROM_SA, RECORD_FROM_EITHER, &number))
        return fail(error,
                    "SHARP_SR_QUERY_SOURCE must be 0 (the SA), 1 (sharp_am) or 2 (both), not "
                    "\"%.40s\"",
                    text);
    *source = (enum record_source)number;
    return 0;
}

int find_at_sa(char address[SERVICE_ADDRESS_SIZE], int timeout_ms, struct error *error)
{
    int64_t deadline = clock_steady_ms() + timeout_ms, left = timeout_ms;
    struct ib_port ports[IB_MAX_PORTS];
    int count = ib_ports_list(ports, error);

    if (count < 0)
        return FIND_NO_PORT;
    /* A host may be on several subnets. The first port's failure is the one to tell. */
    for (int i = 0; i < count && left > 0; i++, left = deadline - clock_steady_ms())
        if (sa_find(&ports[i], address, (int)left, i ? NULL : error) == 0)
            return 0;
    return -1;
}
