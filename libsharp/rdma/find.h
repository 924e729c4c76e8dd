/* Inside libsharp: the ways to sharp_am that SHARP_SR_QUERY_SOURCE chooses among. */
#ifndef LIBSHARP_RDMA_FIND_H
#define LIBSHARP_RDMA_FIND_H

#include "common/rdma/service_record.h"

/* Unset is RECORD_FROM_EITHER. */
int record_source_read(enum record_source *source, struct error *error);

enum {
    FIND_NO_PORT = 1
};

/* Asks the SA on each active port. Returns 0, FIND_NO_PORT or -1; the last two with the cause. */
int find_at_sa(char address[SERVICE_ADDRESS_SIZE], int timeout_ms, struct error *error);

#endif
