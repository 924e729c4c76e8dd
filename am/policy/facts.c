#include "am/policy/facts.h"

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
    const char **members[] = {&copy->user, &copy->account,   &copy->partition, &copy->hosts,
                              &copy->qos,  &copy->host_hcas, &copy->alias};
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
        json_read_int(object, "priority", 0, INT64_MAX, &facts->priority, error) < 0 ||
        json_read_int(object, "submitted", 0, INT64_MAX, &facts->submitted, error) < 0 ||
        json_read_int(object, "ends", 0, INT64_MAX, &facts->ends, error) < 0 ||
        json_read_text(object, "words", WORDS_MAX_TEXT, &words, error) < 0)
        return -1;
    return words_parse(words, &facts->words, error);
}

bool job_goes_by(const char *id, const char *alias, const char *name)
{
    size_t length = strlen(name);

    return !strcmp(id, name) || (length && !strncmp(alias, name, length) &&
                                 (!alias[length] || strchr("_+", alias[length])));
}

struct shape shape_of_words(const struct words *words, const struct fabric *fabric)
{
    struct shape shape = words->shape;

    /* A job that insists is not to run on what happens to be left of the site's rails. */
    if (words_insist(words) && !shape.rails && !shape.hcas[0])
        shape.rails = fabric->configured_rails;
    return shape;
}

/* Gives each of the hosts in "HOSTS=ADAPTERS" those adapters, as a member of `by_host`. */
static int read_hca_list(char *item, json_object *by_host, struct error *error)
{
    struct strlist hosts = {0};
    char *adapters = strchr(item, '=');

    if (!adapters || !adapters[1] || strlen(adapters) > WORDS_MAX_HCAS_TEXT)
        return fail(error, "\"host_hcas\" needs HOSTS=NAME+NAME, with ';' between");
    *adapters++ = '\0';
    if (hostlist_expand(item, &hosts, error) < 0)
        return -1;
    for (size_t i = 0; i < hosts.count; i++)
        json_put_text(by_host, hosts.items[i], adapters);
    strlist_free(&hosts);
    return json_is_whole(by_host) ? 0 : fail_memory(error);
}

static int read_host_hcas(struct job_request *request, struct error *error)
{
    struct strlist items = {0};
    int result = 0;

    if (!(request->hcas_by_host = json_object_new_object()) ||
        !(request->host_hcas = calloc(request->hosts.count + 1, sizeof(char *))) ||
        strlist_split(&items, request->facts.host_hcas, ";") < 0)
        result = fail_memory(error);
    for (size_t i = 0; result == 0 && i < items.count; i++)
        result = read_hca_list(items.items[i], request->hcas_by_host, error);
    for (size_t i = 0; result == 0 && i < request->hosts.count; i++)
        request->host_hcas[i] = json_get_text(request->hcas_by_host, request->hosts.items[i], NULL);
    strlist_free(&items);
    return result;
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
    if (hostlist_expand(facts->hosts, &request->hosts, error) < 0 ||
        (*facts->host_hcas && read_host_hcas(request, error) < 0))
        return strcmp(error->text, "out of memory") ? REASON_BAD_REQUEST : REASON_DRIVER_ERROR;
    request->asked = (struct alloc_request){
        .holder = {request->cluster, request->id, NULL, facts->user, facts->account,
                   facts->partition, facts->qos},
        .shape = request->host_hcas ? facts->words.shape : shape_of_words(&facts->words, fabric),
        .hosts = &request->hosts,
        .host_hcas = request->host_hcas,
    };
    return REASON_NONE;
}

void job_request_free(struct job_request *request)
{
    free(request->texts);
    strlist_free(&request->hosts);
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
