/* Whose a job's adapters are: the one PKey and the one reservation that they must share. */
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
    /* If only some of the rails are the owner's: those, as in a shape. Else "". */
    char hcas[WORDS_MAX_HCAS_TEXT];
    unsigned rails; /* how many the job could have at most */
    /* Why the job is not entitled, or "". The second names no PKey and no reservation. */
    char objection[320], objection_for_tenant[320];
};

/* Hosts and rails that the fabric lacks are passed over: the allocator refuses them. */
void entitlement_find(const struct tenancy *tenancy, const struct fabric *fabric,
                      const struct alloc_request *request, struct entitlement *entitlement);

#endif
