/* Reads the fabric from UFM's lists of ports and links. It works under any driver. */
#ifndef AM_DRIVER_UFM_FABRIC_H
#define AM_DRIVER_UFM_FABRIC_H

#include "am/settings.h"
#include "model/fabric/builder.h"

/* Stands in messages where a file's name would. */
#define UFM_FABRIC "UFM's fabric"

/* One thread at a time may use it. */
struct ufm_fabric;

/* Checks the settings, which it borrows, and contacts nobody. NULL on failure. */
struct ufm_fabric *ufm_fabric_open(const struct am_settings *settings, struct error *error);
/*
 * Blocks while it fills and checks an empty builder, which the caller frees even after failure.
 * Gives up when cancel_fd, which may be -1, becomes readable; then only closing may follow.
 */
int ufm_fabric_read(struct ufm_fabric *ufm, int cancel_fd, struct builder *builder,
                    struct error *error);
/* NULL is allowed. */
void ufm_fabric_close(struct ufm_fabric *ufm);

#endif
