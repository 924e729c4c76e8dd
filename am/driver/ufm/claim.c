#include "am/driver/ufm/claim.h"

#include <stdlib.h>
#include <string.h>

#include "common/number.h"

static const char *const kind_words[] = {"", "reservation", "pool_pkey", "tenant_pkey"};

void claim_free(struct ufm_claim *claim)
{
    for (size_t i = 0; i < claim->host_count; i++) {
        free(claim->hosts[i].name);
        free(claim->hosts[i].fabric_name);
        free(claim->hosts[i].guids);
    }
    free(claim->hosts);
    free(claim->by_name);
    free(claim);
}

static bool make_room(struct ufm_claim *claim, size_t count)
{
    claim->hosts = calloc(count + 1, sizeof *claim->hosts);
    claim->by_name = calloc(count + 1, sizeof *claim->by_name);
    return claim->hosts && claim->by_name;
}

static struct claim_host *add_host(struct ufm_claim *claim, const char *name,
                                   const char *fabric_name, size_t guid_room)
{
    struct claim_host host = {.name = strdup(name),
                              .fabric_name = strdup(fabric_name),
                              .guids = calloc(guid_room + 1, sizeof *host.guids),
                              .wanted = true};

    if (!host.name || !host.fabric_name || !host.guids) {
        free(host.name);
        free(host.fabric_name);
        free(host.guids);
        return NULL;
    }
    claim->hosts[claim->host_count] = host;
    claim->by_name[claim->host_count] = &claim->hosts[claim->host_count];
    return &claim->hosts[claim->host_count++];
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp((*(struct claim_host *const *)a)->fabric_name,
                  (*(struct claim_host *const *)b)->fabric_name);
}

static int compare_name_with_host(const void *name, const void *host)
{
    return strcmp(name, (*(struct claim_host *const *)host)->fabric_name);
}

const struct claim_host *claim_find_host(const struct ufm_claim *claim, const char *fabric_name)
{
    if (!claim->host_count)
        return NULL;
    struct claim_host **found = bsearch(fabric_name, claim->by_name, claim->host_count,
                                        sizeof *claim->by_name, compare_name_with_host);
    return found ? *found : NULL;
}

/* A dynamic node has a name that only Slurm knows, so its host is found by one of its ports. */
static uint32_t find_host(const struct fabric *fabric, const struct placement *placement,
                          size_t host)
{
    uint32_t index = fabric_find_host(fabric, placement->hosts.items[host]);

    for (uint32_t t = 0; index == FABRIC_NONE && t < placement->tree_count; t++) {
        const struct tree_member *member = tree_find_member(&placement->trees[t], (uint32_t)host);
        uint32_t adapter = member ? fabric_find_adapter(fabric, member->guid) : FABRIC_NONE;
        if (adapter != FABRIC_NONE)
            index = fabric->adapters[adapter].host;
    }
    return index;
}

int claim_take_hosts(struct ufm_claim *claim, const struct fabric *fabric, struct error *error)
{
    const struct strlist *names = &claim->grant->placement->hosts;

    if (!make_room(claim, names->count))
        return fail_memory(error);
    for (size_t i = 0; i < names->count; i++) {
        uint32_t index = find_host(fabric, claim->grant->placement, i);
        struct fabric_host found = {.name = names->items[i]};
        if (index != FABRIC_NONE)
            found = fabric->hosts[index];
        struct claim_host *host = add_host(claim, names->items[i], found.name, found.rail_count);
        if (!host)
            return fail_memory(error);
        for (uint32_t rail = 0; rail < found.rail_count; rail++)
            host->guids[host->guid_count++] = fabric->adapters[found.rails[rail]].guid;
    }
    qsort(claim->by_name, claim->host_count, sizeof *claim->by_name, compare_hosts);
    return 0;
}

bool claim_follow_placement(struct ufm_claim *claim)
{
    const struct strlist *names = &claim->grant->placement->hosts;
    bool shrunk = false;
    size_t next = 0;

    for (struct claim_host *host = claim->hosts; host < claim->hosts + claim->host_count; host++) {
        bool kept = next < names->count && !strcmp(names->items[next], host->name);
        next += kept;
        shrunk |= host->wanted && !kept;
        host->wanted = kept;
    }
    return shrunk;
}

const char *claim_describe(const struct ufm_claim *claim, char text[UFM_NAME_SIZE + 16])
{
    if (claim->kind == CLAIM_RESERVATION)
        snprintf(text, UFM_NAME_SIZE + 16, "reservation %s", claim->name);
    else
        snprintf(text, UFM_NAME_SIZE + 16, "PKey 0x%04x", claim->pkey);
    return text;
}

json_object *claim_to_intent(const struct ufm_claim *claim)
{
    json_object *intent = json_object_new_object(), *hosts = json_object_new_array();
    char text[UFM_NAME_SIZE + 16];

    json_put_text(intent, "ufm", kind_words[claim->kind]);
    if (claim->kind != CLAIM_TENANT_PKEY)
        json_put_text(intent, "made", claim_describe(claim, text));
    json_put_text(intent, "name", claim->name);
    json_put_int(intent, "pkey", claim->pkey);
    json_put_int(intent, "tree_limit", claim->tree_limit);
    for (size_t i = 0; i < claim->host_count; i++) {
        const struct claim_host *host = &claim->hosts[i];
        json_object *entry = json_object_new_object(), *guids = json_object_new_array();
        for (size_t j = 0; j < host->guid_count; j++)
            json_push(guids, json_new_guid(host->guids[j]));
        json_put_text(entry, "name", host->name);
        json_put_text(entry, "fabric_name", host->fabric_name);
        json_put(entry, "guids", guids);
        json_push(hosts, entry);
    }
    json_put(intent, "hosts", hosts);
    return intent;
}

static int read_host(struct ufm_claim *claim, json_object *entry, struct error *error)
{
    const char *name = json_get_text(entry, "name", NULL);
    json_object *guids = json_get(entry, "guids", json_type_array);

    if (!name)
        return fail(error, "a host has no name");
    struct claim_host *host =
        add_host(claim, name, json_get_text(entry, "fabric_name", name), json_length(guids));
    if (!host)
        return fail_memory(error);
    for (; host->guid_count < json_length(guids); host->guid_count++) {
        const char *text = json_as_text(json_object_array_get_idx(guids, host->guid_count));
        if (!text || !guid_parse(text, &host->guids[host->guid_count]))
            return fail(error, "%s has a bad GUID", name);
    }
    return 0;
}

int claim_from_intent(struct ufm_claim *claim, json_object *intent, struct error *error)
{
    json_object *hosts = json_get(intent, "hosts", json_type_array);
    enum claim_kind kind = CLAIM_TENANT_PKEY;

    while (kind != CLAIM_NOTHING && !json_has_text(intent, "ufm", kind_words[kind]))
        kind--;
    snprintf(claim->name, sizeof claim->name, "%s", json_get_text(intent, "name", ""));
    claim->pkey = json_get_int(intent, "pkey", 0) & PKEY_DEFAULT;
    claim->tree_limit = json_get_int(intent, "tree_limit", 0);
    if (kind == CLAIM_NOTHING || (kind == CLAIM_RESERVATION ? !*claim->name : !claim->pkey))
        return fail(error, "it names no reservation or PKey");
    if (!make_room(claim, json_length(hosts)))
        return fail_memory(error);
    for (size_t i = 0; i < json_length(hosts); i++)
        if (read_host(claim, json_object_array_get_idx(hosts, i), error) < 0)
            return -1;
    qsort(claim->by_name, claim->host_count, sizeof *claim->by_name, compare_hosts);
    claim->kind = kind;
    return 0;
}

enum listing_kind claim_listing_kind(const struct ufm_claim *claim)
{
    return claim->kind == CLAIM_RESERVATION ? LISTING_RESERVATIONS : LISTING_PKEYS;
}

bool claim_matches(const struct ufm_claim *claim, const struct listed *entry)
{
    if (entry->pkey)
        return claim->kind == CLAIM_POOL_PKEY && claim->pkey == entry->pkey;
    return claim->kind == CLAIM_RESERVATION && !strcmp(claim->name, entry->name);
}

const struct listed *claim_find_entry(const struct ufm_claim *claim, const struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (claim_matches(claim, &listing->entries[i]))
            return &listing->entries[i];
    return NULL;
}

size_t claim_next_overlap(const struct ufm_claim *claim, const struct listing *listing, size_t from)
{
    size_t first = listing->count;

    for (size_t i = 0; i < claim->host_count; i++) {
        for (size_t j = 0; j < claim->hosts[i].guid_count; j++) {
            size_t entry = listing_find_owner(listing, claim->hosts[i].guids[j], from);
            first = entry < first ? entry : first;
        }
    }
    return first;
}

struct tally claim_tally(const struct ufm_claim *claim, const struct listed *entry)
{
    struct tally tally = {.strangers = entry ? entry->port_count : 0};

    for (size_t i = 0; i < claim->host_count; i++) {
        const struct claim_host *host = &claim->hosts[i];
        for (size_t j = 0; j < host->guid_count; j++) {
            const struct listed_port *port = entry ? listed_find_port(entry, host->guids[j]) : NULL;
            tally.strangers -= port != NULL;
            if (!host->wanted)
                tally.surplus += port != NULL;
            else if (!port || !port->full)
                tally.missing++;
            else if (!tally.present++)
                tally.first_present = host->name;
        }
    }
    return tally;
}
