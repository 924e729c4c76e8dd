#include "model/policy/facts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "common/wire/protocol.h"
#include "model/policy/pairing.h"

int facts_copy(struct job_facts *copy, const struct job_facts *facts, char **texts)
{
    const char **members[] = {&copy->user,       &copy->account, &copy->partition,
                              &copy->hosts,      &copy->qos,     &copy->host_hcas,
                              &copy->host_names, &copy->alias,   &copy->host_gpus};
    size_t size = 0;

    *copy = *facts;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (!*members[i])
            *members[i] = "";
        size += strlen(*members[i]) + 1;
    }

    char *space = malloc(size);
    *texts = space;
    if (!space)
        return -1;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        *members[i] = text_pack(&space, *members[i]);
    return 0;
}

static void put_if_known(json_object *object, const char *key, const char *text)
{
    if (text && *text)
        json_put_text(object, key, text);
}

void facts_put_json(json_object *object, const struct job_facts *facts)
{
    char words[WORDS_MAX_TEXT];

    json_put_text(object, "user", facts->user);
    json_put_text(object, "account", facts->account);
    json_put_text(object, "partition", facts->partition);
    json_put_text(object, "hosts", facts->hosts);
    json_put_text(object, "words", words_format(&facts->words, words));
    put_if_known(object, "qos", facts->qos);
    put_if_known(object, "host_hcas", facts->host_hcas);
    put_if_known(object, "host_gpus", facts->host_gpus);
    put_if_known(object, "host_names", facts->host_names);
    put_if_known(object, "alias", facts->alias);
    if (facts->spares_used)
        json_put_int(object, "spares_used", facts->spares_used);
    if (facts->submitted)
        json_put_int(object, "submitted", facts->submitted);
    if (facts->ends)
        json_put_int(object, "ends", facts->ends);
}

int facts_read_json(json_object *object, struct job_facts *facts, struct error *error)
{
    const char *words = "";
    /* A stored name can be three times as long, as each invalid UTF-8 byte became U+FFFD. */
    size_t longest = 3 * (size_t)PROTOCOL_MAX_NAME;

    *facts = (struct job_facts){.user = "", .account = "", .partition = "", .hosts = ""};
    if (json_read_text(object, "user", longest, &facts->user, error) < 0 ||
        json_read_text(object, "account", longest, &facts->account, error) < 0 ||
        json_read_text(object, "partition", longest, &facts->partition, error) < 0 ||
        json_read_text(object, "qos", longest, &facts->qos, error) < 0 ||
        json_read_text(object, "alias", longest, &facts->alias, error) < 0 ||
        json_read_text(object, "hosts", SIZE_MAX, &facts->hosts, error) < 0 ||
        json_read_text(object, "host_hcas", SIZE_MAX, &facts->host_hcas, error) < 0 ||
        json_read_text(object, "host_gpus", SIZE_MAX, &facts->host_gpus, error) < 0 ||
        json_read_text(object, "host_names", SIZE_MAX, &facts->host_names, error) < 0 ||
        json_read_int(object, "priority", 0, INT64_MAX, &facts->priority, error) < 0 ||
        json_read_int(object, "spares_used", 0, INT32_MAX, &facts->spares_used, error) < 0 ||
        json_read_int(object, "submitted", 0, INT64_MAX, &facts->submitted, error) < 0 ||
        json_read_int(object, "ends", 0, INT64_MAX, &facts->ends, error) < 0 ||
        json_read_text(object, "words", WORDS_MAX_TEXT, &words, error) < 0)
        return -1;
    facts->is_relearned = json_get_bool(object, "relearned");
    if (words_parse(words, &facts->words, error) < 0)
        return -1;
    if (facts->spares_used > facts->words.shape.spare)
        return fail(error, "\"spares_used\" is more than the words' spare=");
    return 0;
}

bool job_goes_by(const char *id, const char *alias, const char *name)
{
    size_t length = strlen(name);

    if (strcmp(id, name) == 0)
        return true;
    if (length == 0 || strncmp(alias, name, length) != 0)
        return false;
    /* The name is the whole alias, or the part before an array index or a component number. */
    return alias[length] == '\0' || alias[length] == '_' || alias[length] == '+';
}

void words_settle_type(struct words *words, const struct settings *settings)
{
    if (!words_name_a_type(words))
        words->shape.type = (enum tree_type)settings->default_type;
    words->type_named = true;
}

bool words_repeat(const struct words *known, const struct words *fresh)
{
    struct shape shape = fresh->shape;

    /* Do not compare with default_type, which may have changed since the run began. */
    if (!words_name_a_type(fresh))
        shape.type = known->shape.type;
    return shape_equal(&known->shape, &shape);
}

/* Returns the words' shape. `site_rails` is the configured number of rails per host, or 0. */
static struct shape shape_with_rails(const struct words *words, unsigned site_rails)
{
    struct shape shape = words->shape;

    /* A job that requires SHARP and names no rails needs them all, not only those that are up. */
    if (words_insist(words) && !shape.rails && !shape.hcas[0]) {
        shape.rails = site_rails;
        shape.needs_usual_rails = !site_rails;
    }
    return shape;
}

struct shape shape_of_words(const struct words *words, const struct settings *settings,
                            const struct fabric *fabric)
{
    struct words settled = *words;

    words_settle_type(&settled, settings);
    return shape_with_rails(&settled, fabric->configured_rails);
}

static enum reason out_of_memory(struct error *error)
{
    error_format(error, "out of memory");
    return REASON_DRIVER_ERROR;
}

/* Parses one "HOSTS=TEXT", which it modifies, and adds the text under the name of each host. */
static enum reason read_host_item(const char *key, char *item, json_object *by_host,
                                  struct error *error)
{
    struct strlist hosts = {0};
    char *text = item;
    const char *hostlist = strsep(&text, "=");

    if (!text || !*text || strlen(text) >= WORDS_MAX_HCAS_TEXT) {
        error_format(error, "\"%s\" needs HOSTS=NAMES, with ';' between", key);
        return REASON_BAD_REQUEST;
    }
    if (hostlist_expand(hostlist, &hosts, error) < 0)
        return REASON_BAD_REQUEST;
    for (size_t i = 0; i < hosts.count; i++)
        json_put_text(by_host, hosts.items[i], text);
    strlist_free(&hosts);
    return REASON_NONE;
}

/*
 * Parses "HOSTS=TEXT;HOSTS=TEXT" into an object that maps each host to its text. On success the
 * caller owns *result. `key` names the list in error messages.
 */
static enum reason read_by_host(const char *key, const char *list, json_object **result,
                                struct error *error)
{
    json_object *by_host = json_object_new_object();
    struct strlist items = {0};
    enum reason reason = REASON_NONE;

    if (strlist_split(&items, list, ";") < 0) {
        reason = out_of_memory(error);
        goto done;
    }
    for (size_t i = 0; i < items.count; i++) {
        reason = read_host_item(key, items.items[i], by_host, error);
        if (reason != REASON_NONE)
            goto done;
    }
    if (!json_is_whole(by_host)) {
        reason = out_of_memory(error);
        goto done;
    }
    *result = json_object_get(by_host);

done:
    json_object_put(by_host);
    strlist_free(&items);
    return reason;
}

/* Returns the node's host name if the fabric knows only that, and otherwise its Slurm name. */
static const char *name_in_fabric(const struct fabric *fabric, json_object *host_names,
                                  const char *node)
{
    if (fabric_find_host(fabric, node) != FABRIC_NONE)
        return node;

    const char *host = json_get_text(host_names, node, node);
    if (fabric_find_host(fabric, host) != FABRIC_NONE)
        return host;
    return node;
}

/* Translates request->hosts to the fabric's names, and keeps Slurm's in request->spellings. */
static enum reason use_host_names(struct job_request *request, const struct fabric *fabric,
                                  struct error *error)
{
    json_object *host_names = NULL;

    request->spellings = request->hosts;
    request->hosts = (struct strlist){0};

    enum reason reason = read_by_host("host_names", request->facts.host_names, &host_names, error);
    if (reason != REASON_NONE)
        return reason;
    for (size_t i = 0; i < request->spellings.count; i++) {
        const char *name = name_in_fabric(fabric, host_names, request->spellings.items[i]);

        if (strlist_add(&request->hosts, name) < 0) {
            reason = out_of_memory(error);
            break;
        }
    }
    json_object_put(host_names);
    return reason;
}

/* Writes the host's rails that are not in `excluded` to `others`. Both lists are joined by '+'. */
static void list_other_rails(const struct fabric *fabric, const struct fabric_host *host,
                             const char *excluded, char others[WORDS_MAX_HCAS_TEXT])
{
    char list[WORDS_MAX_HCAS_TEXT];
    char label[PLACEMENT_HCA_SIZE];

    snprintf(list, sizeof list, "%s", excluded);
    for (char *at = list; *at; at++) {
        if (*at == '+')
            *at = ',';
    }

    *others = '\0';
    for (uint32_t i = 0; i < host->rail_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];
        size_t used = strlen(others);

        snprintf(label, sizeof label, "%.31s:%u", adapter->name, adapter->port);
        if (comma_list_contains(list, adapter->name) || comma_list_contains(list, label))
            continue;
        if (used + sizeof label >= WORDS_MAX_HCAS_TEXT)
            return;
        if (used > 0)
            others[used++] = '+';
        snprintf(others + used, WORDS_MAX_HCAS_TEXT - used, "%s", label);
    }
}

/* Replaces each "^NAMES" in request->hcas_by_host with the host's remaining rails. */
static enum reason resolve_exclusions(struct job_request *request, const struct fabric *fabric,
                                      const struct strlist *nodes, struct error *error)
{
    char others[WORDS_MAX_HCAS_TEXT];

    for (size_t i = 0; i < nodes->count; i++) {
        const char *names = json_get_text(request->hcas_by_host, nodes->items[i], "");
        uint32_t host = fabric_find_host(fabric, request->hosts.items[i]);

        if (*names != '^' || host == FABRIC_NONE)
            continue;
        list_other_rails(fabric, &fabric->hosts[host], names + 1, others);
        if (!*others) {
            error_format(error,
                         "the job has no GPU on %.64s, where every rail is beside a GPU; ask "
                         "for GPUs, or name the rails with hcas=" REFUSAL_FINAL,
                         nodes->items[i]);
            return REASON_TOO_FEW_HCAS;
        }
        json_put_text(request->hcas_by_host, nodes->items[i], others);
    }
    if (!json_is_whole(request->hcas_by_host))
        return out_of_memory(error);
    return REASON_NONE;
}

/* The host at this place in the request, or NULL if the fabric lacks it. */
static const struct fabric_host *host_at(const struct job_request *request,
                                         const struct fabric *fabric, size_t place)
{
    uint32_t host = fabric_find_host(fabric, request->hosts.items[place]);

    if (host == FABRIC_NONE)
        return NULL;
    return &fabric->hosts[host];
}

/*
 * Replaces the GPUs in request->hcas_by_host with their rails. Returns false if the job is to have
 * all rails: because those are its GPUs' own, or because some node's pairing is not known.
 */
static bool pair_gpus(struct job_request *request, const struct fabric *fabric,
                      const struct strlist *nodes)
{
    json_object *gpus_by_host = request->hcas_by_host;
    char rails[WORDS_MAX_HCAS_TEXT];
    bool is_known = true;
    bool is_share = false;

    request->hcas_by_host = json_object_new_object();
    for (size_t i = 0; i < nodes->count; i++) {
        const struct fabric_host *host = host_at(request, fabric, i);
        const char *gpus = json_get_text(gpus_by_host, nodes->items[i], "");

        is_known = host && pairing_list_rails(fabric, host, gpus, rails);
        if (!is_known)
            break;
        if (pairing_count_rails(gpus) < host->gpu_count)
            is_share = true;
        json_put_text(request->hcas_by_host, nodes->items[i], rails);
    }
    json_object_put(gpus_by_host);
    return is_known && is_share;
}

/*
 * How many rails each host's list must have. A tree needs an adapter on every host, and NCCL is
 * confined to the trees' adapters, so the host that uses the most decides.
 */
static unsigned count_wanted_rails(const struct job_request *request, const struct strlist *nodes)
{
    const struct job_facts *facts = &request->facts;
    unsigned most = 0;

    if (!*facts->host_hcas && facts->words.shape.rails)
        return facts->words.shape.rails;
    if (facts->words.shape.rails || strchr(facts->host_hcas, '^'))
        return 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const char *rails = json_get_text(request->hcas_by_host, nodes->items[i], "");
        unsigned count = pairing_count_rails(rails);

        if (count > most)
            most = count;
    }
    return most;
}

static void widen_short_lists(struct job_request *request, const struct fabric *fabric,
                              const struct strlist *nodes)
{
    unsigned wanted = count_wanted_rails(request, nodes);
    char rails[WORDS_MAX_HCAS_TEXT];

    for (size_t i = 0; i < nodes->count; i++) {
        const struct fabric_host *host = host_at(request, fabric, i);
        const char *own = json_get_text(request->hcas_by_host, nodes->items[i], NULL);

        if (!host || !own || pairing_count_rails(own) >= wanted)
            continue;
        snprintf(rails, sizeof rails, "%s", own);
        pairing_widen(fabric, host, wanted, rails);
        json_put_text(request->hcas_by_host, nodes->items[i], rails);
    }
}

/* Fills request->host_hcas with the adapters that the job may use on each of its hosts. */
static enum reason read_host_hcas(struct job_request *request, const struct fabric *fabric,
                                  struct error *error)
{
    /* facts.host_hcas uses Slurm's node names, not the fabric's. */
    const struct strlist *nodes = &request->hosts;
    if (request->spellings.count > 0)
        nodes = &request->spellings;

    const struct job_facts *facts = &request->facts;
    enum reason reason;
    if (*facts->host_hcas) {
        reason = read_by_host("host_hcas", facts->host_hcas, &request->hcas_by_host, error);
        if (reason == REASON_NONE)
            reason = resolve_exclusions(request, fabric, nodes, error);
    } else {
        reason = read_by_host("host_gpus", facts->host_gpus, &request->hcas_by_host, error);
        if (reason == REASON_NONE && !pair_gpus(request, fabric, nodes))
            return REASON_NONE;
    }
    if (reason != REASON_NONE)
        return reason;
    widen_short_lists(request, fabric, nodes);
    if (!json_is_whole(request->hcas_by_host))
        return out_of_memory(error);

    request->host_hcas = calloc(nodes->count + 1, sizeof(char *));
    if (!request->host_hcas)
        return out_of_memory(error);
    for (size_t i = 0; i < nodes->count; i++)
        request->host_hcas[i] = json_get_text(request->hcas_by_host, nodes->items[i], NULL);
    return REASON_NONE;
}

/* Works out the job's hosts, and its adapters on each, from request->facts. */
static enum reason read_hosts(struct job_request *request, const struct fabric *fabric,
                              struct error *error)
{
    const struct job_facts *facts = &request->facts;

    if (hostlist_expand(facts->hosts, &request->hosts, error) < 0)
        return REASON_BAD_REQUEST;
    if (*facts->host_names) {
        enum reason reason = use_host_names(request, fabric, error);

        if (reason != REASON_NONE)
            return reason;
    }
    /* Rails that the user named with hcas= override the adapters that the scheduler reports. */
    if ((*facts->host_hcas || *facts->host_gpus) && !facts->words.shape.hcas[0])
        return read_host_hcas(request, fabric, error);
    return REASON_NONE;
}

enum reason job_request_init(struct job_request *request, const struct fabric *fabric,
                             struct job_name name, const struct job_facts *facts,
                             struct error *error)
{
    *request = (struct job_request){0};
    snprintf(request->cluster, sizeof request->cluster, "%s", name.cluster);
    snprintf(request->id, sizeof request->id, "%s", name.id);
    if (facts_copy(&request->facts, facts, &request->texts) < 0)
        return out_of_memory(error);

    enum reason reason = read_hosts(request, fabric, error);
    if (reason != REASON_NONE)
        return reason;

    /* A job that has only some adapters of each host cannot need the site's full set of rails. */
    unsigned site_rails = fabric->configured_rails;
    if (request->host_hcas)
        site_rails = 0;

    struct holder holder = {
        .cluster = request->cluster,
        .job = request->id,
        .user = request->facts.user,
        .account = request->facts.account,
        .partition = request->facts.partition,
        .qos = request->facts.qos,
        .alias = request->facts.alias,
        .ends = request->facts.ends,
    };
    request->asked = (struct alloc_request){
        .holder = holder,
        .shape = shape_with_rails(&request->facts.words, site_rails),
        .hosts = &request->hosts,
        .host_hcas = request->host_hcas,
        .is_exempt = request->facts.is_relearned,
    };
    request->asked.shape.spare -= (unsigned)facts->spares_used;
    if (request->spellings.count > 0)
        request->asked.spellings = &request->spellings;
    return REASON_NONE;
}

void job_request_free(struct job_request *request)
{
    free(request->texts);
    strlist_free(&request->hosts);
    strlist_free(&request->spellings);
    json_object_put(request->hcas_by_host);
    free(request->host_hcas);
}

/* Identifies a host or port of a request, so that two spellings of one host compare as equal. */
struct node_key {
    uint64_t number;  /* the port's GUID, or the host's index in the fabric */
    const char *name; /* the name of a host that the fabric does not know; otherwise "" */
    size_t position;  /* its place in the request */
};

static struct node_key node_key_at(const struct fabric *fabric, const struct alloc_request *request,
                                   size_t position)
{
    struct node_key key = {.name = "", .position = position};

    if (request->guid_count > 0) {
        key.number = request->guids[position];
        return key;
    }
    key.number = fabric_find_host(fabric, request->hosts->items[position]);
    if (key.number == FABRIC_NONE)
        key.name = request->hosts->items[position];
    return key;
}

static int compare_nodes(const struct node_key *a, const struct node_key *b)
{
    if (a->number != b->number)
        return (a->number > b->number) - (a->number < b->number);
    return strcasecmp(a->name, b->name);
}

static int by_position(const void *left, const void *right)
{
    const struct node_key *a = left, *b = right;

    return (a->position > b->position) - (a->position < b->position);
}

static int by_node(const void *left, const void *right)
{
    int order = compare_nodes(left, right);

    if (order != 0)
        return order;
    return by_position(left, right);
}

/*
 * Returns the request's nodes without duplicates, in an array that the caller frees, or NULL when
 * out of memory. The array is sorted, unless the request's order decides its groups or spares.
 */
static struct node_key *list_nodes(const struct fabric *fabric, const struct alloc_request *request,
                                   size_t *count)
{
    size_t listed = request->guid_count ? request->guid_count : request->hosts->count;
    struct node_key *keys = calloc(listed + 1, sizeof *keys);
    size_t unique = 0;

    if (!keys)
        return NULL;
    for (size_t i = 0; i < listed; i++)
        keys[i] = node_key_at(fabric, request, i);
    qsort(keys, listed, sizeof *keys, by_node);

    for (size_t i = 0; i < listed; i++) {
        if (unique == 0 || compare_nodes(&keys[i], &keys[unique - 1]) != 0)
            keys[unique++] = keys[i];
    }
    if (request->shape.groups > 1 || request->shape.spare)
        qsort(keys, unique, sizeof *keys, by_position);
    *count = unique;
    return keys;
}

static bool same_nodes(const struct node_key *a, const struct node_key *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (compare_nodes(&a[i], &b[i]) != 0)
            return false;
    }
    return true;
}

int requests_are_equal(const struct fabric *fabric, const struct alloc_request *a,
                       const struct alloc_request *b)
{
    if (!shape_equal(&a->shape, &b->shape))
        return 0;
    /* A request by GUID never equals a request by host name. */
    if ((a->guid_count > 0) != (b->guid_count > 0))
        return 0;

    size_t a_count = 0;
    size_t b_count = 0;
    struct node_key *a_nodes = list_nodes(fabric, a, &a_count);
    struct node_key *b_nodes = list_nodes(fabric, b, &b_count);
    int result = -1;

    if (a_nodes && b_nodes)
        result = a_count == b_count && same_nodes(a_nodes, b_nodes, a_count);
    free(a_nodes);
    free(b_nodes);
    return result;
}
