#include "model/policy/entitlement.h"

#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    LABEL_SIZE = 36,       /* for a rail's label, such as "mlx5_0:1" */
    DESCRIPTION_SIZE = 96, /* for a host and adapter, such as "gpu01 mlx5_0" */
};

/* The inputs of entitlement_find(). */
struct inquiry {
    const struct tenancy *tenancy;
    const struct fabric *fabric;
    const struct strlist *hosts;
    bool by_pkey;        /* the adapters must share a PKey */
    bool by_reservation; /* the adapters must share a reservation */
};

/* The result of checking whether a set of adapters has one owner. It stops at the first outlier. */
struct survey {
    const struct fabric_adapter *first;   /* the first adapter checked */
    struct owner owner;                   /* the owner of that adapter */
    const struct fabric_adapter *outlier; /* an adapter with no owner or a different one, or NULL */
    bool incomplete;                      /* some host lacks a rail that was asked for */
};

static struct owner owner_of(const struct inquiry *inquiry, const struct fabric_adapter *adapter)
{
    struct owner owner = {.pkey = PKEY_NONE};

    if (inquiry->by_pkey)
        owner.pkey = tenancy_pkey_of(inquiry->tenancy, adapter->guid, NULL);
    if (inquiry->by_reservation)
        owner.reservation = reservation_of_port(inquiry->tenancy, adapter->guid);
    return owner;
}

/* Returns true if the owner has the PKey and the reservation that the settings require. */
static bool is_valid_owner(const struct inquiry *inquiry, struct owner owner)
{
    if (inquiry->by_pkey && owner.pkey == PKEY_NONE)
        return false;
    if (inquiry->by_reservation && !owner.reservation)
        return false;
    return true;
}

static bool same_owner(struct owner a, struct owner b)
{
    return a.pkey == b.pkey && a.reservation == b.reservation;
}

/* Returns the job's host at that position, or NULL if the fabric does not have it. */
static const struct fabric_host *host_at(const struct inquiry *inquiry, size_t position)
{
    uint32_t index = fabric_find_host(inquiry->fabric, inquiry->hosts->items[position]);

    if (index == FABRIC_NONE)
        return NULL;
    return &inquiry->fabric->hosts[index];
}

static void format_label(const struct fabric_adapter *adapter, char label[LABEL_SIZE])
{
    snprintf(label, LABEL_SIZE, "%.31s:%u", adapter->name ? adapter->name : "", adapter->port);
}

/* Returns the named rail, or NULL. As in hcas=, a name without a port means the lowest port. */
static const struct fabric_adapter *find_rail(const struct fabric *fabric,
                                              const struct fabric_host *host, const char *name)
{
    size_t length = strlen(name);
    char label[LABEL_SIZE];

    for (uint32_t i = 0; i < host->rail_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];

        format_label(adapter, label);
        if (strncasecmp(label, name, length) != 0)
            continue;
        if (label[length] == '\0' || label[length] == ':')
            return adapter;
    }
    return NULL;
}

/* Adds one adapter to the survey. NULL stands for a rail that a host lacks. */
static void survey_adapter(const struct inquiry *inquiry, const struct fabric_adapter *adapter,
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
    if (!is_valid_owner(inquiry, owner) || !same_owner(owner, survey->owner))
        survey->outlier = adapter;
}

/* Surveys every rail of one host. */
static void survey_host(const struct inquiry *inquiry, const struct fabric_host *host,
                        struct survey *survey)
{
    for (uint32_t i = 0; i < host->rail_count && !survey->outlier; i++)
        survey_adapter(inquiry, &inquiry->fabric->adapters[host->rails[i]], survey);
}

/* Surveys the rails of one host that `hcas` names, as in "mlx5_0+mlx5_1". */
static void survey_host_rails(const struct inquiry *inquiry, const struct fabric_host *host,
                              const char *hcas, struct survey *survey)
{
    char names[WORDS_MAX_HCAS_TEXT];
    char *rest = names;

    snprintf(names, sizeof names, "%s", hcas);
    while (rest && !survey->outlier) {
        const char *name = strsep(&rest, "+");

        survey_adapter(inquiry, find_rail(inquiry->fabric, host, name), survey);
    }
}

/* Surveys one rail on every host. */
static void survey_rail(const struct inquiry *inquiry, const char *name, struct survey *survey)
{
    for (size_t i = 0; i < inquiry->hosts->count && !survey->outlier; i++) {
        const struct fabric_host *host = host_at(inquiry, i);

        if (host)
            survey_adapter(inquiry, find_rail(inquiry->fabric, host, name), survey);
    }
}

/* Surveys the rails that `hcas` names on every host. Returns the number of names. */
static unsigned survey_named(const struct inquiry *inquiry, const char *hcas, struct survey *survey)
{
    char names[WORDS_MAX_HCAS_TEXT];
    char *rest = names;
    unsigned count = 0;

    snprintf(names, sizeof names, "%s", hcas);
    while (rest) {
        survey_rail(inquiry, strsep(&rest, "+"), survey);
        count++;
    }
    return count;
}

/* Surveys every rail of every host. Returns the number of rails of the host that has fewest. */
static unsigned survey_all(const struct inquiry *inquiry, struct survey *survey)
{
    unsigned fewest = 0;

    for (size_t i = 0; i < inquiry->hosts->count; i++) {
        const struct fabric_host *host = host_at(inquiry, i);

        if (!host)
            continue;
        survey_host(inquiry, host, survey);
        if (fewest == 0 || host->rail_count < fewest)
            fewest = host->rail_count;
    }
    return fewest;
}

/* Surveys the adapters that a request lists itself, by GUID or for each host. */
static void survey_listed(const struct inquiry *inquiry, const struct alloc_request *request,
                          struct survey *survey)
{
    const struct fabric *fabric = inquiry->fabric;

    for (size_t i = 0; i < request->guid_count && !survey->outlier; i++) {
        uint32_t index = fabric_find_adapter(fabric, request->guids[i]);

        if (index != FABRIC_NONE && fabric->adapters[index].host != FABRIC_NONE)
            survey_adapter(inquiry, &fabric->adapters[index], survey);
    }
    for (size_t i = 0; i < inquiry->hosts->count && !survey->outlier; i++) {
        const struct fabric_host *host = host_at(inquiry, i);

        if (!host)
            continue;
        if (request->host_hcas[i])
            survey_host_rails(inquiry, host, request->host_hcas[i], survey);
        else
            survey_host(inquiry, host, survey);
    }
}

/* Appends the adapter's label to entitlement->hcas, if there is room for it. */
static void add_rail(struct entitlement *entitlement, const struct fabric_adapter *adapter)
{
    size_t used = strlen(entitlement->hcas);

    if (used + LABEL_SIZE >= sizeof entitlement->hcas)
        return;
    if (entitlement->rails > 0)
        entitlement->hcas[used++] = '+';
    format_label(adapter, entitlement->hcas + used);
    entitlement->rails++;
}

/* Prefers an owner that may use SHARP, and then the one with more rails. */
static bool is_preferred(const struct inquiry *inquiry, const struct entitlement *candidate,
                         const struct entitlement *best)
{
    bool entitled = tenancy_is_entitled(inquiry->tenancy, candidate->owner.pkey);

    if (best->rails == 0)
        return true;
    if (entitled != tenancy_is_entitled(inquiry->tenancy, best->owner.pkey))
        return entitled;
    return candidate->rails > best->rails;
}

/*
 * Handles a job whose hosts have rails of several owners. It picks one owner and gives the job the
 * rails that belong to that owner on every host, as if the others were down.
 *
 * If no rail qualifies, entitlement->rails is 0. *witness, which comes in as the survey of all
 * rails, is then the survey that best explains the refusal.
 */
static void keep_own_rails(const struct inquiry *inquiry, struct entitlement *entitlement,
                           struct survey *witness)
{
    const struct fabric_host *host = &inquiry->fabric->hosts[witness->first->host];
    unsigned count = MIN(host->rail_count, WORDS_MAX_RAILS);
    struct survey surveys[WORDS_MAX_RAILS] = {{0}};
    char label[LABEL_SIZE];

    /* Go backwards, so that the witness ends as the first rail that is only partly owned. */
    for (unsigned i = count; i-- > 0;) {
        format_label(&inquiry->fabric->adapters[host->rails[i]], label);
        survey_rail(inquiry, label, &surveys[i]);
        if (surveys[i].outlier && is_valid_owner(inquiry, surveys[i].owner))
            *witness = surveys[i];
    }

    *entitlement = (struct entitlement){0};
    for (unsigned i = 0; i < count; i++) {
        struct entitlement candidate = {.owner = surveys[i].owner};

        for (unsigned j = i; j < count; j++) {
            if (surveys[j].outlier || surveys[j].incomplete)
                continue;
            if (same_owner(surveys[j].owner, candidate.owner))
                add_rail(&candidate, &inquiry->fabric->adapters[host->rails[j]]);
        }
        if (candidate.rails > 0 && is_preferred(inquiry, &candidate, entitlement))
            *entitlement = candidate;
    }
}

#define FORMAT_INTO(array, ...) snprintf(array, sizeof(array), __VA_ARGS__)

static void describe_adapter(const struct inquiry *inquiry, const struct fabric_adapter *adapter,
                             char text[DESCRIPTION_SIZE])
{
    snprintf(text, DESCRIPTION_SIZE, "%.60s %.31s", inquiry->fabric->hosts[adapter->host].name,
             adapter->name);
}

/* Writes the objections for a job whose adapters have two different owners. */
static void object_to_split(const struct inquiry *inquiry, const struct survey *survey,
                            const char *outlier, struct entitlement *entitlement)
{
    struct owner own = survey->owner;
    struct owner other = owner_of(inquiry, survey->outlier);
    char first[DESCRIPTION_SIZE];
    char pkeys[2][PKEY_TEXT_SIZE];
    const char *kind = "reservations";

    describe_adapter(inquiry, survey->first, first);
    if (own.pkey != other.pkey) {
        kind = "PKeys";
        FORMAT_INTO(entitlement->objection,
                    "%s is in PKey %s and %s in %s, and no grant spans two tenants", first,
                    pkey_format(own.pkey, pkeys[0]), outlier, pkey_format(other.pkey, pkeys[1]));
    } else if (own.reservation && other.reservation) {
        FORMAT_INTO(entitlement->objection,
                    "%s is in reservation %.32s and %s in %.32s, and no grant spans two", first,
                    own.reservation->id, outlier, other.reservation->id);
    }
    FORMAT_INTO(entitlement->objection_for_tenant,
                "%s and %s are in different %s, and no grant spans two", first, outlier, kind);
}

/* Returns the PKey that all rails of the job's hosts share, or PKEY_NONE. */
static uint16_t shared_pkey(const struct inquiry *inquiry)
{
    struct inquiry pkeys_only = *inquiry;
    struct survey survey = {0};

    pkeys_only.by_reservation = false;
    survey_all(&pkeys_only, &survey);
    if (survey.outlier)
        return PKEY_NONE;
    return survey.owner.pkey;
}

/* Writes why the survey's outlier keeps the job from getting trees. */
static void object_to_outlier(const struct inquiry *inquiry, const struct survey *survey,
                              struct entitlement *entitlement)
{
    enum pkey_source source = pkey_source_of(inquiry->tenancy->settings);
    struct owner owner = owner_of(inquiry, survey->outlier);
    char outlier[DESCRIPTION_SIZE];

    describe_adapter(inquiry, survey->outlier, outlier);
    if (inquiry->by_pkey && !inquiry->tenancy->heard[source])
        FORMAT_INTO(entitlement->objection, "no PKeys are known yet (pkey_source %s)",
                    pkey_source_word(source));
    else if (inquiry->by_pkey && owner.pkey == PKEY_NONE)
        FORMAT_INTO(entitlement->objection, "%s is a full member of no PKey, the default one aside",
                    outlier);
    else if (!is_valid_owner(inquiry, owner))
        FORMAT_INTO(entitlement->objection, "%s is in no reservation", outlier);
    else
        object_to_split(inquiry, survey, outlier, entitlement);

    /* A job that is refused only because of reservations is still attributed to its tenant. */
    entitlement->owner = (struct owner){.pkey = shared_pkey(inquiry)};
}

static void object_to_rail_count(const struct inquiry *inquiry, unsigned wanted,
                                 struct entitlement *entitlement)
{
    const char *kind = inquiry->by_pkey ? "PKey" : "reservation";

    FORMAT_INTO(entitlement->objection, "the hosts have %u rail%s in one %s, not %u",
                entitlement->rails, entitlement->rails == 1 ? "" : "s", kind, wanted);
}

void entitlement_find(const struct tenancy *tenancy, const struct fabric *fabric,
                      const struct alloc_request *request, struct entitlement *entitlement)
{
    static const struct strlist no_hosts;
    const struct shape *shape = &request->shape;
    struct inquiry inquiry = {
        .tenancy = tenancy,
        .fabric = fabric,
        .hosts = request->hosts ? request->hosts : &no_hosts,
        .by_pkey = tenancy->settings->tenant_source == TENANT_BY_PKEY,
        .by_reservation = reservations_apply(tenancy->settings),
    };
    struct survey survey = {0};
    bool may_drop_rails = false; /* A job that names its adapters must own every one of them. */
    unsigned rails;

    *entitlement = (struct entitlement){0};
    if (!inquiry.by_pkey && !inquiry.by_reservation)
        return;

    if (shape->hcas[0]) {
        rails = survey_named(&inquiry, shape->hcas, &survey);
    } else if (request->guid_count || request->host_hcas) {
        survey_listed(&inquiry, request, &survey);
        rails = WORDS_MAX_RAILS;
    } else {
        rails = survey_all(&inquiry, &survey);
        may_drop_rails = true;
    }
    if (!survey.outlier) {
        entitlement->owner = survey.owner;
        entitlement->rails = rails;
        return;
    }

    if (may_drop_rails)
        keep_own_rails(&inquiry, entitlement, &survey);
    if (entitlement->rails == 0)
        object_to_outlier(&inquiry, &survey, entitlement);
    else if (entitlement->rails < shape->rails)
        object_to_rail_count(&inquiry, shape->rails, entitlement);
    if (!*entitlement->objection_for_tenant)
        memcpy(entitlement->objection_for_tenant, entitlement->objection,
               sizeof entitlement->objection);
}
