#include "model/policy/facts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "common/wire/protocol.h"

int facts_copy(struct job_facts *copy, const struct job_facts *facts, char **texts)
{
    const char **members[] = {&copy->user, &copy->account,   &copy->partition,  &copy->hosts,
                              &copy->qos,  &copy->host_hcas, &copy->host_names, &copy->alias};
    size_t size = 0;

    *copy = *facts;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        size += strlen(*members[i] = *members[i] ? *members[i] : "") + 1;
    char *space = *texts = malloc(size);
    for (size_t i = 0; space && i < COUNT_OF(members); i++)
        *members[i] = text_pack(&space, *members[i]);
    return space ? 0 : -1;
}

static void put_if_known(json_object *object, const char *key, const char *text)
{
    json_put_text(object, key, text && *text ? text : NULL);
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
    put_if_known(object, "host_names", facts->host_names);
    put_if_known(object, "alias", facts->alias);
    if (facts->submitted)
        json_put_int(object, "submitted", facts->submitted);
    if (facts->ends)
        json_put_int(object, "ends", facts->ends);
}

int facts_read_json(json_object *object, struct job_facts *facts, struct error *error)
{
    const char *words = "";
    /* Bytes that are not UTF-8 are three times as long once they are stored. */
    size_t longest = 3 * (size_t)PROTOCOL_MAX_NAME;

    *facts = (struct job_facts){.user = "", .account = "", .partition = "", .hosts = ""};
    if (json_read_text(object, "user", longest, &facts->user, error) < 0 ||
        json_read_text(object, "account", longest, &facts->account, error) < 0 ||
        json_read_text(object, "partition", longest, &facts->partition, error) < 0 ||
        json_read_text(object, "qos", longest, &facts->qos, error) < 0 ||
        json_read_text(object, "alias", longest, &facts->alias, error) < 0 ||
        json_read_text(object, "hosts", SIZE_MAX, &facts->hosts, error) < 0 ||
        json_read_text(object, "host_hcas", SIZE_MAX, &facts->host_hcas, error) < 0 ||
        json_read_text(object, "host_names", SIZE_MAX, &facts->host_names, error) < 0 ||
        json_read_int(object, "priority", 0, INT64_MAX, &facts->priority, error) < 0 ||
        json_read_int(object, "submitted", 0, INT64_MAX, &facts->submitted, error) < 0 ||
        json_read_int(object, "ends", 0, INT64_MAX, &facts->ends, error) < 0 ||
        json_read_text(object, "words", WORDS_MAX_TEXT, &words, error) < 0)
        return -1;
    facts->is_relearned = json_get_bool(object, "relearned");
    return words_parse(words, &facts->words, error);
}

bool job_goes_by(const char *id, const char *alias, const char *name)
{
    size_t length = strlen(name);

    return !strcmp(id, name) || (length && !strncmp(alias, name, length) &&
                                 (!alias[length] || strchr("_+", alias[length])));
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

    /* default_type may have changed since the run began. */
    if (!words_name_a_type(fresh))
        shape.type = known->shape.type;
    return shape_equal(&known->shape, &shape);
}

/* `site_rails` is the number that the site says a host has, or 0. */
static struct shape shape_with_rails(const struct words *words, unsigned site_rails)
{
    struct shape shape = words->shape;

    /* A job that insists is not to run on what happens to be left of its hosts' rails. */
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

/* Reads "HOSTS=TEXT;HOSTS=TEXT" into an object that has each host's text. NULL on failure. */
static json_object *read_by_host(const char *key, const char *list, struct error *error)
{
    json_object *by_host = json_object_new_object();
    struct strlist items = {0};
    int result = strlist_split(&items, list, ";") < 0 ? fail_memory(error) : 0;

    for (size_t i = 0; result == 0 && i < items.count; i++) {
        struct strlist hosts = {0};
        char *text = items.items[i], *names = strsep(&text, "=");
        if (!text || !*text || strlen(text) >= WORDS_MAX_HCAS_TEXT)
            result = fail(error, "\"%s\" needs HOSTS=NAMES, with ';' between", key);
        else
            result = hostlist_expand(names, &hosts, error);
        for (size_t j = 0; j < hosts.count; j++)
            json_put_text(by_host, hosts.items[j], text);
        strlist_free(&hosts);
    }
    strlist_free(&items);
    if (result == 0 && (json_is_whole(by_host) || fail_memory(error) == 0))
        return by_host;
    json_object_put(by_host);
    return NULL;
}

/* A node that the fabric does not know by its own name is looked up by its host's. */
static int use_host_names(struct job_request *request, const struct fabric *fabric,
                          struct error *error)
{
    json_object *names = read_by_host("host_names", request->facts.host_names, error);
    int result = names ? 0 : -1;

    request->spellings = request->hosts;
    request->hosts = (struct strlist){0};
    for (size_t i = 0; result == 0 && i < request->spellings.count; i++) {
        const char *node = request->spellings.items[i], *host = json_get_text(names, node, node);
        bool is_needed = fabric_find_host(fabric, node) == FABRIC_NONE &&
                         fabric_find_host(fabric, host) != FABRIC_NONE;
        result = strlist_add(&request->hosts, is_needed ? host : node) < 0 ? fail_memory(error) : 0;
    }
    json_object_put(names);
    return result;
}

/* The host's rails that are not among the names, joined by '+'. */
static void list_other_rails(const struct fabric *fabric, const struct fabric_host *host,
                             const char *names, char others[WORDS_MAX_HCAS_TEXT])
{
    char list[WORDS_MAX_HCAS_TEXT], label[PLACEMENT_HCA_SIZE];

    snprintf(list, sizeof list, "%s", names);
    for (char *plus = list; (plus = strchr(plus, '+'));)
        *plus = ',';
    *others = '\0';
    for (uint32_t i = 0; i < host->rail_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];
        size_t used = strlen(others);
        snprintf(label, sizeof label, "%.31s:%u", adapter->name, adapter->port);
        if (!comma_list_contains(list, adapter->name) && !comma_list_contains(list, label) &&
            used + sizeof label < WORDS_MAX_HCAS_TEXT)
            snprintf(others + used, WORDS_MAX_HCAS_TEXT - used, "%s%s", used ? "+" : "", label);
    }
}

static enum reason read_host_hcas(struct job_request *request, const struct fabric *fabric,
                                  struct error *error)
{
    const struct strlist *nodes = request->spellings.count ? &request->spellings : &request->hosts;
    json_object *by_host = request->hcas_by_host =
        read_by_host("host_hcas", request->facts.host_hcas, error);
    char others[WORDS_MAX_HCAS_TEXT];

    if (!by_host)
        return REASON_BAD_REQUEST;
    for (size_t i = 0; i < nodes->count; i++) {
        const char *names = json_get_text(by_host, nodes->items[i], "");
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
        json_put_text(by_host, nodes->items[i], others);
    }
    if (!json_is_whole(by_host) ||
        !(request->host_hcas = calloc(nodes->count + 1, sizeof(char *)))) {
        error_format(error, "out of memory");
        return REASON_DRIVER_ERROR;
    }
    for (size_t i = 0; i < nodes->count; i++)
        request->host_hcas[i] = json_get_text(by_host, nodes->items[i], NULL);
    return REASON_NONE;
}

enum reason job_request_init(struct job_request *request, const struct fabric *fabric,
                             struct job_name name, const struct job_facts *facts,
                             struct error *error)
{
    *request = (struct job_request){0};
    snprintf(request->cluster, sizeof request->cluster, "%s", name.cluster);
    snprintf(request->id, sizeof request->id, "%s", name.id);
    if (facts_copy(&request->facts, facts, &request->texts) < 0) {
        error_format(error, "out of memory");
        return REASON_DRIVER_ERROR;
    }
    facts = &request->facts;
    enum reason reason = REASON_NONE;
    if (hostlist_expand(facts->hosts, &request->hosts, error) < 0 ||
        (*facts->host_names && use_host_names(request, fabric, error) < 0))
        reason = REASON_BAD_REQUEST;
    else if (*facts->host_hcas && !facts->words.shape.hcas[0])
        reason = read_host_hcas(request, fabric, error);
    if (reason)
        return strcmp(error->text, "out of memory") ? reason : REASON_DRIVER_ERROR;
    unsigned site_rails = fabric->configured_rails;
    if (request->host_hcas) /* The job has only a part of each host. */
        site_rails = 0;
    request->asked = (struct alloc_request){
        .holder = {request->cluster, request->id, NULL, facts->user, facts->account,
                   facts->partition, facts->qos},
        .shape = shape_with_rails(&facts->words, site_rails),
        .hosts = &request->hosts,
        .host_hcas = request->host_hcas,
        .spellings = request->spellings.count ? &request->spellings : NULL,
        .is_exempt = facts->is_relearned,
    };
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

/* A host or port as the fabric knows it, or else by its spelling. */
struct node_key {
    uint64_t number;
    const char *name;
    size_t position;
};

static int compare_nodes(const struct node_key *a, const struct node_key *b)
{
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : strcasecmp(a->name, b->name);
}

static int by_position(const void *left, const void *right)
{
    const struct node_key *a = left, *b = right;

    return (a->position > b->position) - (a->position < b->position);
}

static int by_node(const void *left, const void *right)
{
    int order = compare_nodes(left, right);

    return order ? order : by_position(left, right);
}

/* Each node once. Their order is kept only where it decides the groups or the spares. */
static struct node_key *list_nodes(const struct fabric *fabric, const struct alloc_request *request,
                                   size_t *count)
{
    size_t listed = request->guid_count ? request->guid_count : request->hosts->count;
    struct node_key *keys = calloc(listed + 1, sizeof *keys);

    if (!keys)
        return NULL;
    for (size_t i = 0; i < listed; i++) {
        const char *name = request->guid_count ? NULL : request->hosts->items[i];
        uint64_t number = name ? fabric_find_host(fabric, name) : request->guids[i];
        keys[i] = (struct node_key){number, name && number == FABRIC_NONE ? name : "", i};
    }
    qsort(keys, listed, sizeof *keys, by_node);
    *count = 0;
    for (size_t i = 0; i < listed; i++)
        if (i == 0 || compare_nodes(&keys[i], &keys[*count - 1]))
            keys[(*count)++] = keys[i];
    if (request->shape.groups > 1 || request->shape.spare)
        qsort(keys, *count, sizeof *keys, by_position);
    return keys;
}

int requests_are_equal(const struct fabric *fabric, const struct alloc_request *a,
                       const struct alloc_request *b)
{
    if (!shape_equal(&a->shape, &b->shape) || !a->guid_count != !b->guid_count)
        return 0;
    size_t count = 0, other_count = 0;
    struct node_key *nodes = list_nodes(fabric, a, &count);
    struct node_key *others = list_nodes(fabric, b, &other_count);
    int equal = nodes && others ? count == other_count : -1;

    for (size_t i = 0; equal == 1 && i < count; i++)
        equal = compare_nodes(&nodes[i], &others[i]) == 0;
    free(nodes);
    free(others);
    return equal;
}
