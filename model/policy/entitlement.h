/* Finds the owner of a job's adapters: the PKey and the reservation that they must all share. */
#ifndef MODEL_POLICY_ENTITLEMENT_H
#define MODEL_POLICY_ENTITLEMENT_H

#include "model/alloc/allocator.h"
#include "model/policy/reservations.h"

struct owner {
    uint16_t pkey;                         /* PKEY_NONE unless tenants are PKeys */
    const struct reservation *reservation; /* NULL unless reservations apply */
};

struct entitlement {
    struct owner owner;
    /* The owner's rails, written as in shape.hcas, if it owns only some of them. Otherwise "". */
    char hcas[WORDS_MAX_HCAS_TEXT];
    unsigned rails; /* the largest number of rails that the job could have */
    /* Why the job is not entitled, or "" if it is. */
    char objection[320];
    /* The tenant's version. It names no PKey or reservation, which may be another tenant's. */
    char objection_for_tenant[320];
};

/*
 * Fills *entitlement, whose reservation points into the tenancy. It cannot fail. It ignores hosts
 * and rails that the fabric lacks, because the allocator refuses those.
 */
void entitlement_find(const struct tenancy *tenancy, const struct fabric *fabric,
                      const struct alloc_request *request, struct entitlement *entitlement);

#endif
