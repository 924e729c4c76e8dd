/* The names by which this daemon knows its own in UFM, and the PKeys that it may take. */
#ifndef AM_DRIVER_UFM_NAMES_H
#define AM_DRIVER_UFM_NAMES_H

#include "am/driver/ufm/listing.h"

enum {
    UFM_MAX_PREFIX = 24, /* OpenSM cuts a partition's name at 31 */
    UFM_NAME_SIZE = 192,
};

struct pkey_pool {
    uint16_t first, last; /* 0 if there is no pool */
};

/* "FIRST-LAST" or one PKey; NULL is no pool. */
int pkey_pool_parse(const char *text, struct pkey_pool *pool, struct error *error);
bool pkey_pool_has(const struct pkey_pool *pool, uint16_t pkey);

int ufm_prefix_set(char prefix[UFM_MAX_PREFIX + 1], const char *text, struct error *error);
/* Reads the prefix that is kept in the directory; the first call makes one up. */
int ufm_prefix_load(char prefix[UFM_MAX_PREFIX + 1], const char *directory, struct error *error);

/*
 * The prefix for a Slurm cluster's jobs, which needs no state. `setting` is ufm_id_prefix, or NULL.
 */
void ufm_prefix_derive(char prefix[UFM_MAX_PREFIX + 1], const char *setting, const char *cluster,
                       const char *controller);

void ufm_name_reservation(const char *prefix, const char *grant_id, char name[UFM_NAME_SIZE]);
void ufm_name_pkey(const char *prefix, uint16_t pkey, char name[UFM_NAME_SIZE]);
/* Whether the entry is that grant's reservation, under any prefix. Its name is then safe in a URL.
 */
bool ufm_name_is_of_grant(const char *grant_id, const struct listed *entry);
/* Whether one of those two gave the entry its name, which is then safe in a URL. */
bool ufm_name_is_ours(const char *prefix, const struct listed *entry);

#endif
