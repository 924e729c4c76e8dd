#include "model/policy/entitlement.h"

#include <string.h>
#include <strings.h>

enum {
    LABEL_SIZE = 36
};

struct inquiry {
    const struct tenancy *tenancy;
    const struct fabric *fabric;
    const struct strlist *hosts;
    bool by_pkey, by_reservation;
};

/* Adapters that were looked at: the first, and the first that is not its owner's too. */
struct survey {
    const struct fabric_adapter *first, *stranger;
    struct owner owner;
    bool incomplete; /* some host lacks a rail that was asked for */
};

static struct owner owner_of(const struct inquiry *inquiry, const struct fabric_adapter *adapter)
{
    return (struct owner){
        inquiry->by_pkey ? tenancy_pkey_of(inquiry->tenancy, adapter->guid, NULL) : PKEY_NONE,
        inquiry->by_reservation ? reservation_of_port(inquiry->tenancy, adapter->guid) : NULL,
    };
}

static bool is_somebody(const struct inquiry *inquiry, struct owner owner)
{
    return (!inquiry->by_pkey || owner.pkey) && (!inquiry->by_reservation || owner.reservation);
}

static bool same_owner(struct owner a, struct owner b)
{
    return a.pkey == b.pkey && a.reservation == b.reservation;
}

static const struct fabric_host *host_at(const struct inquiry *inquiry, size_t position)
{
    uint32_t index = fabric_find_host(inquiry->fabric, inquiry->hosts->items[position]);

    return index == FABRIC_NONE ? NULL : &inquiry->fabric->hosts[index];
}

static const char *label_of(const struct fabric_adapter *adapter, char label[LABEL_SIZE])
{
    snprintf(label, LABEL_SIZE, "%.31s:%u", adapter->name ? adapter->name : "", adapter->port);
    return label;
}

/* As the allocator reads hcas=: a name without a port means the lowest. */
static const struct fabric_adapter *find_rail(const struct fabric *fabric,
                                              const struct fabric_host *host, const char *name)
{
    size_t length = strlen(name);
    char label[LABEL_SIZE];

    for (uint32_t i = 0; i < host->rail_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];
        if (!strncasecmp(label_of(adapter, label), name, length) &&
            (!label[length] || label[length] == ':'))
            return adapter;
    }
    return NULL;
}

static void look_at(const struct inquiry *inquiry, const struct fabric_adapter *adapter,
                    struct survey *survey)
{
    if (!adapter) {
        survey->incomplete = true;
        return;
    }
    struct owner owner = owner_of(inquiry, adapter);
    if (!survey->first) {
        survey->first = adapter;
        survey->owner = owner;
    }
    if (!is_somebody(inquiry, owner) || !same_owner(owner, survey->owner))
        survey->stranger = adapter;
}

static void survey_rail(const struct inquiry *inquiry, const char *name, struct survey *survey)
{
    for (size_t i = 0; i < inquiry->hosts->count && !survey->stranger; i++) {
        const struct fabric_host *host = host_at(inquiry, i);
        if (host)
            look_at(inquiry, find_rail(inquiry->fabric, host, name), survey);
    }
}

/* Both return the number of rails. */
static unsigned survey_named(const struct inquiry *inquiry, const char *hcas, struct survey *survey)
{
    char names[WORDS_MAX_HCAS_TEXT];
    unsigned count = 0;

    snprintf(names, sizeof names, "%s", hcas);
    for (char *rest = names; rest; count++)
        survey_rail(inquiry, strsep(&rest, "+"), survey);
    return count;
}

static unsigned survey_all(const struct inquiry *inquiry, struct survey *survey)
{
    unsigned fewest = 0;

    for (size_t i = 0; i < inquiry->hosts->count; i++) {
        const struct fabric_host *host = host_at(inquiry, i);
        for (uint32_t j = 0; host && j < host->rail_count && !survey->stranger; j++)
            look_at(inquiry, &inquiry->fabric->adapters[host->rails[j]], survey);
        if (host && (!fewest || host->rail_count < fewest))
            fewest = host->rail_count;
    }
    return fewest;
}

static void add_rail(struct entitlement *entitlement, const struct fabric_adapter *adapter)
{
    size_t used = strlen(entitlement->hcas);

    if (used + LABEL_SIZE >= sizeof entitlement->hcas)
        return;
    if (entitlement->rails++)
        entitlement->hcas[used++] = '+';
    label_of(adapter, entitlement->hcas + used);
}

/* Whether it is better to be this owner than the one so far. */
static bool is_preferred(const struct inquiry *inquiry, const struct entitlement *candidate,
                         const struct entitlement *best)
{
    bool entitled = tenancy_is_entitled(inquiry->tenancy, candidate->owner.pkey);

    if (!best->rails)
        return true;
    if (entitled != tenancy_is_entitled(inquiry->tenancy, best->owner.pkey))
        return entitled;
    return candidate->rails > best->rails;
}

/*
 * Rails that are not the job's own are as if they were down. Leaves entitlement->rails 0 if none is
 * left, and then *witness says what is wrong with the rail that comes nearest.
 */
static void keep_own_rails(const struct inquiry *inquiry, struct entitlement *entitlement,
                           struct survey *witness)
{
    const struct fabric_host *host = &inquiry->fabric->hosts[witness->first->host];
    unsigned count = host->rail_count < WORDS_MAX_RAILS ? host->rail_count : WORDS_MAX_RAILS;
    struct survey surveys[WORDS_MAX_RAILS] = {{0}};
    char label[LABEL_SIZE];

    for (unsigned i = count; i-- > 0;) {
        survey_rail(inquiry, label_of(&inquiry->fabric->adapters[host->rails[i]], label),
                    &surveys[i]);
        if (surveys[i].stranger && is_somebody(inquiry, surveys[i].owner))
            *witness = surveys[i];
    }
    *entitlement = (struct entitlement){0};
    for (unsigned i = 0; i < count; i++) {
        struct entitlement candidate = {.owner = surveys[i].owner};
        for (unsigned j = i; j < count; j++)
            if (!surveys[j].stranger && !surveys[j].incomplete &&
                same_owner(surveys[j].owner, candidate.owner))
                add_rail(&candidate, &inquiry->fabric->adapters[host->rails[j]]);
        if (candidate.rails && is_preferred(inquiry, &candidate, entitlement))
            *entitlement = candidate;
    }
}

#define OBJECT(field, ...) snprintf(entitlement->field, sizeof entitlement->field, __VA_ARGS__)

static void object_to_split(const struct inquiry *inquiry, const struct survey *survey,
                            const char *stranger, struct entitlement *entitlement)
{
    struct owner own = survey->owner, other = owner_of(inquiry, survey->stranger);
    char first[96], pkeys[2][PKEY_TEXT_SIZE];

    snprintf(first, sizeof first, "%.60s %.31s", inquiry->fabric->hosts[survey->first->host].name,
             survey->first->name);
    if (own.pkey != other.pkey)
        OBJECT(objection, "%s is in PKey %s and %s in %s, and no grant spans two tenants", first,
               pkey_format(own.pkey, pkeys[0]), stranger, pkey_format(other.pkey, pkeys[1]));
    else if (own.reservation && other.reservation)
        OBJECT(objection, "%s is in reservation %.32s and %s in %.32s, and no grant spans two",
               first, own.reservation->id, stranger, other.reservation->id);
    OBJECT(objection_for_tenant, "%s and %s are in different %s, and no grant spans two", first,
           stranger, own.pkey != other.pkey ? "PKeys" : "reservations");
}

static void object_to_stranger(const struct inquiry *inquiry, const struct survey *survey,
                               struct entitlement *entitlement)
{
    enum pkey_source source = pkey_source_of(inquiry->tenancy->settings);
    struct owner owner = owner_of(inquiry, survey->stranger);
    char stranger[96];

    snprintf(stranger, sizeof stranger, "%.60s %.31s",
             inquiry->fabric->hosts[survey->stranger->host].name, survey->stranger->name);
    if (inquiry->by_pkey && !inquiry->tenancy->heard[source])
        OBJECT(objection, "no PKeys are known yet (pkey_source %s)", pkey_source_word(source));
    else if (inquiry->by_pkey && !owner.pkey)
        OBJECT(objection, "%s is a full member of no PKey, the default one aside", stranger);
    else if (!is_somebody(inquiry, owner))
        OBJECT(objection, "%s is in no reservation", stranger);
    else
        object_to_split(inquiry, survey, stranger, entitlement);
    /* A job whose fault is only the reservation still has its tenant. */
    struct inquiry pkeys_only = *inquiry;
    struct survey pkeys = {0};
    pkeys_only.by_reservation = false;
    survey_all(&pkeys_only, &pkeys);
    entitlement->owner = (struct owner){pkeys.stranger ? PKEY_NONE : pkeys.owner.pkey, NULL};
}

/* A request that names its adapters itself, by host or by GUID, must own every one of them. */
static unsigned survey_listed(const struct inquiry *inquiry, const struct alloc_request *request,
                              struct survey *survey)
{
    const struct fabric *fabric = inquiry->fabric;

    for (size_t i = 0; i < request->guid_count && !survey->stranger; i++) {
        uint32_t index = fabric_find_adapter(fabric, request->guids[i]);
        if (index != FABRIC_NONE && fabric->adapters[index].host != FABRIC_NONE)
            look_at(inquiry, &fabric->adapters[index], survey);
    }
    for (size_t i = 0; i < inquiry->hosts->count && !survey->stranger; i++) {
        const struct fabric_host *host = host_at(inquiry, i);
        const char *own = request->host_hcas[i];
        char names[WORDS_MAX_HCAS_TEXT];
        snprintf(names, sizeof names, "%s", own ? own : "");
        for (uint32_t j = 0; host && !own && j < host->rail_count && !survey->stranger; j++)
            look_at(inquiry, &fabric->adapters[host->rails[j]], survey);
        for (char *rest = host && own ? names : NULL; rest && !survey->stranger;)
            look_at(inquiry, find_rail(fabric, host, strsep(&rest, "+")), survey);
    }
    return WORDS_MAX_RAILS;
}

void entitlement_find(const struct tenancy *tenancy, const struct fabric *fabric,
                      const struct alloc_request *request, struct entitlement *entitlement)
{
    static const struct strlist no_hosts;
    const struct strlist *hosts = request->hosts ? request->hosts : &no_hosts;
    const struct shape *shape = &request->shape;
    bool is_listed = request->guid_count || request->host_hcas;
    struct inquiry inquiry = {tenancy, fabric, hosts,
                              tenancy->settings->tenant_source == TENANT_BY_PKEY,
                              reservations_apply(tenancy->settings)};
    struct survey survey = {0};

    *entitlement = (struct entitlement){0};
    if (!inquiry.by_pkey && !inquiry.by_reservation)
        return;
    unsigned rails = shape->hcas[0] ? survey_named(&inquiry, shape->hcas, &survey)
                     : is_listed    ? survey_listed(&inquiry, request, &survey)
                                    : survey_all(&inquiry, &survey);
    if (!survey.stranger)
        *entitlement = (struct entitlement){.owner = survey.owner, .rails = rails};
    else if (!shape->hcas[0] && !is_listed)
        keep_own_rails(&inquiry, entitlement, &survey);
    if (survey.stranger && !entitlement->rails)
        object_to_stranger(&inquiry, &survey, entitlement);
    else if (survey.stranger && entitlement->rails < shape->rails)
        OBJECT(objection, "the hosts have %u rail%s in one %s, not %u", entitlement->rails,
               entitlement->rails == 1 ? "" : "s", inquiry.by_pkey ? "PKey" : "reservation",
               shape->rails);
    if (!*entitlement->objection_for_tenant)
        memcpy(entitlement->objection_for_tenant, entitlement->objection,
               sizeof entitlement->objection);
}
