/* controller.h's questions about the cluster: its settings, nodes, topology and accounts. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/hostlist.h"
#include "spank/controller.h"
#include "spank/gpu_rails.h"
#include "spank/libslurm.h"

char *controller_configuration(struct error *error)
{
    slurm_conf_t *conf = NULL;
    char *text = NULL;
    size_t length;

    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS || !conf) {
        slurm_failure(error);
        return NULL;
    }
    FILE *out = open_memstream(&text, &length);
    if (out) {
        slurm_print_ctl_conf(out, conf);
        fclose(out);
    }
    slurm_free_ctl_conf(conf);
    error_format(error, "out of memory");
    return text;
}

char *controller_nodes(struct error *error)
{
    node_info_msg_t *nodes = NULL;
    struct strlist names = {0};
    bool is_complete = true;
    char *list = NULL;

    if (slurm_load_node(0, &nodes, SHOW_ALL) != SLURM_SUCCESS || !nodes) {
        slurm_failure(error);
        return NULL;
    }
    for (uint32_t i = 0; i < nodes->record_count; i++) {
        const char *name = nodes->node_array[i].name;
        if (name && strlist_add(&names, name) < 0)
            is_complete = false;
    }
    if (is_complete)
        list = hostlist_compress((const char *const *)names.items, names.count);
    strlist_free(&names);
    slurm_free_node_info_msg(nodes);
    error_format(error, "out of memory");
    return list;
}

static void write_private_data(const slurm_conf_t *conf, struct controller_facts *facts)
{
    static const struct {
        uint32_t flag;
        const char *word;
    } heeded[] = {{PRIVATE_DATA_JOBS, "jobs,"},
                  {PRIVATE_DATA_NODES, "nodes,"},
                  {PRIVATE_DATA_USAGE, "usage,"},
                  {PRIVATE_DATA_ACCOUNTS, "accounts,"}};
    char *end = facts->private_data;

    for (size_t i = 0; i < COUNT_OF(heeded); i++)
        if (conf->private_data & heeded[i].flag)
            end = stpcpy(end, heeded[i].word);
    if (end == facts->private_data)
        stpcpy(end, "none");
}

int controller_read_facts(struct controller_facts *facts, struct error *error)
{
    slurm_conf_t *conf = NULL;

    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS || !conf)
        return slurm_failure(error);
    *facts = (struct controller_facts){.slurm_uid = conf->slurm_user_id};
    snprintf(facts->cluster, sizeof facts->cluster, "%s", or_empty(conf->cluster_name));
    if (conf->control_cnt > 0)
        snprintf(facts->first_host, sizeof facts->first_host, "%s",
                 or_empty(conf->control_machine[0]));
    write_private_data(conf, facts);
    slurm_free_ctl_conf(conf);
    return 0;
}

static void write_host_name(struct buffer *names, const char *node, const char *host)
{
    add_separator(names, ";");
    buffer_printf(names, "%s=%s", node, host);
}

int controller_host_names(const struct strlist *wanted, struct buffer *names, struct error *error)
{
    node_info_msg_t *nodes = NULL;

    if (slurm_load_node(0, &nodes, SHOW_ALL) != SLURM_SUCCESS || !nodes)
        return slurm_failure(error);
    json_object *host_of = json_object_new_object();
    for (uint32_t i = 0; i < nodes->record_count; i++) {
        const node_info_t *node = &nodes->node_array[i];
        if (!node->name || !node->node_hostname || !strcmp(node->name, node->node_hostname))
            continue;
        if (wanted)
            json_put_text(host_of, node->name, node->node_hostname);
        else
            write_host_name(names, node->name, node->node_hostname);
    }
    for (size_t i = 0; wanted && i < wanted->count; i++) {
        const char *host = json_get_text(host_of, wanted->items[i], NULL);
        if (host)
            write_host_name(names, wanted->items[i], host);
    }
    slurm_free_node_info_msg(nodes);
    json_object_put(host_of);
    return 0;
}

void controller_list_licenses(struct buffer *names)
{
    license_info_msg_t *licenses = NULL;

    if (slurm_load_licenses(0, &licenses, SHOW_ALL) != SLURM_SUCCESS || !licenses)
        return;
    for (uint32_t i = 0; i < licenses->num_lic; i++) {
        const char *name = or_empty(licenses->lic_array[i].name);
        if (!has_prefix(name, "sharp"))
            continue;
        add_separator(names, ",");
        buffer_printf(names, "%s", name);
    }
    slurm_free_license_info_msg(licenses);
}

bool controller_node_has_gpus(const char *node)
{
    node_info_msg_t *nodes = NULL;

    if (slurm_load_node_single(&nodes, (char *)node, SHOW_ALL) != SLURM_SUCCESS || !nodes)
        return true;
    bool has_gpus = nodes->record_count && strstr(or_empty(nodes->node_array[0].gres), "gpu");
    slurm_free_node_info_msg(nodes);
    return has_gpus;
}

/* A NULL node means all. */
static int add_gpu_counts(json_object *counts, char *node, struct error *error)
{
    node_info_msg_t *nodes = NULL;
    int status;

    if (node)
        status = slurm_load_node_single(&nodes, node, SHOW_ALL);
    else
        status = slurm_load_node(0, &nodes, SHOW_ALL);
    if (status != SLURM_SUCCESS || !nodes)
        return slurm_failure(error);
    for (uint32_t i = 0; i < nodes->record_count; i++) {
        const node_info_t *info = &nodes->node_array[i];
        if (info->name)
            json_put_int(counts, info->name, gpu_rails_count_gpus(or_empty(info->gres)));
    }
    slurm_free_node_info_msg(nodes);
    return 0;
}

json_object *controller_count_gpus(const struct strlist *nodes, struct error *error)
{
    const size_t most_asked_singly = 16;
    json_object *counts = json_object_new_object();
    int result = 0;

    if (nodes->count > most_asked_singly)
        result = add_gpu_counts(counts, NULL, error);
    else
        for (size_t i = 0; result == 0 && i < nodes->count; i++)
            result = add_gpu_counts(counts, nodes->items[i], error);
    if (result == 0)
        return counts;
    json_object_put(counts);
    return NULL;
}

/* The partition's topology as scontrol prints it, or "" if ranks ignore it. NULL on failure. */
#if SLURM_IS_AT_LEAST(26, 5)
static char *print_topology(const char *partition, struct error *error)
{
    slurm_conf_t *conf = NULL;
    partition_info_msg_t *partitions = NULL;
    topo_info_response_msg_t *topology = NULL;
    char *name = NULL, *text = NULL;
    size_t length;

    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS ||
        slurm_load_partitions(0, &partitions, SHOW_ALL) != SLURM_SUCCESS) {
        slurm_failure(error);
        goto done;
    }
    for (uint32_t i = 0; i < partitions->record_count; i++)
        if (!strcmp(or_empty(partitions->partition_array[i].name), partition))
            name = partitions->partition_array[i].topology_name;
    FILE *out = open_memstream(&text, &length);
    if (!out) {
        slurm_failure(error);
        goto done;
    }
    if (!(conf->select_type_param & SELECT_NO_DIST_TOPO_BLOCK) &&
        slurm_load_topo(&topology, name) == SLURM_SUCCESS) {
        slurm_print_topo_info_msg(out, topology, NULL, NULL, 1);
        slurm_free_topo_info_msg(topology);
    }
    fclose(out);
done:
    if (partitions)
        slurm_free_partition_info_msg(partitions);
    if (conf)
        slurm_free_ctl_conf(conf);
    return text;
}
#else
#define print_topology(partition, error) ((void)(partition), strdup(""))
#endif

struct ranked {
    int64_t unit;
    size_t position;
    char *name;
};

static int by_rank(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    if (a->unit != b->unit)
        return (a->unit > b->unit) - (a->unit < b->unit);
    return (a->position > b->position) - (a->position < b->position);
}

/* A node's rank is the place of its first leaf switch, or of its block, in the topology. */
static void note_units(char *topology, json_object *unit_of)
{
    int64_t unit = 0;

    for (char *line; (line = strsep(&topology, "\n"));) {
        bool is_unit = strstr(line, " Level=0 ") || has_prefix(line, "BlockName=");
        char *list = strstr(line, " Nodes=");
        struct strlist nodes = {0};
        if (!is_unit || !list)
            continue;
        list += strlen(" Nodes=");
        unit++;
        hostlist_expand(strsep(&list, " "), &nodes, NULL);
        for (size_t i = 0; i < nodes.count; i++)
            if (!json_get_int(unit_of, nodes.items[i], 0))
                json_put_int(unit_of, nodes.items[i], unit);
        strlist_free(&nodes);
    }
}

static int sort_by_unit(struct strlist *nodes, json_object *unit_of, struct error *error)
{
    struct ranked *ranked = calloc(nodes->count + 1, sizeof *ranked);

    if (!ranked)
        return fail_memory(error);
    for (size_t i = 0; i < nodes->count; i++)
        ranked[i] = (struct ranked){.unit = json_get_int(unit_of, nodes->items[i], 0),
                                    .position = i,
                                    .name = nodes->items[i]};
    qsort(ranked, nodes->count, sizeof *ranked, by_rank);
    for (size_t i = 0; i < nodes->count; i++)
        nodes->items[i] = ranked[i].name;
    free(ranked);
    return 0;
}

int controller_sort_by_rank(const char *partition, struct strlist *nodes, struct error *error)
{
    char *topology = print_topology(partition, error);
    int result;

    if (!topology)
        return -1;
    json_object *unit_of = json_object_new_object();
    note_units(topology, unit_of);
    if (json_is_whole(unit_of))
        result = sort_by_unit(nodes, unit_of, error);
    else
        result = fail_memory(error);
    json_object_put(unit_of);
    free(topology);
    return result;
}

/* slurmctld's accounts, and the places of our licence among its TRES. */
struct accounting {
    assoc_mgr_info_msg_t *info;
    partition_info_msg_t *partitions;
    json_object *report;
};

/* A remote licence is called sharp@SERVER. */
static bool is_our_licence(const char *tres)
{
    size_t length = strlen("license/sharp");

    return tres && !strncasecmp(tres, "license/sharp", length) && strchr("@", tres[length]);
}

/* In the report, this stands for no limit where an entry is needed all the same. */
#define NO_LIMIT INT32_MAX

/* Returns the limit on our licence, at most NO_LIMIT, or -1 if none is set. */
static int64_t licence_limit(const struct accounting *accounting, const uint64_t *limits)
{
    uint64_t lowest = INFINITE64;

    for (uint32_t i = 0; limits && i < accounting->info->tres_cnt; i++)
        if (limits[i] < lowest && is_our_licence(accounting->info->tres_names[i]))
            lowest = limits[i];
    if (lowest == INFINITE64)
        return -1;
    if (lowest > NO_LIMIT)
        return NO_LIMIT;
    return (int64_t)lowest;
}

static void put_limit(const struct accounting *accounting, json_object *object, const char *key,
                      const uint64_t *limits)
{
    int64_t limit = licence_limit(accounting, limits);

    if (limit >= 0)
        json_put_int(object, key, limit);
}

enum level {
    OF_ACCOUNT,
    OF_USER,
    OF_USER_IN_PARTITION,
};

static enum level level_of(const slurmdb_assoc_rec_t *association)
{
    if (!*or_empty(association->user))
        return OF_ACCOUNT;
    if (!*or_empty(association->partition))
        return OF_USER;
    return OF_USER_IN_PARTITION;
}

/* Writes ACCOUNT, ACCOUNT/USER or ACCOUNT/USER/PARTITION, in lower case. */
static void name_association(const slurmdb_assoc_rec_t *association, enum level level, char *key,
                             size_t size)
{
    snprintf(key, size, "%s", or_empty(association->acct));
    if (level >= OF_USER)
        snprintf(key + strlen(key), size - strlen(key), "/%s", association->user);
    if (level >= OF_USER_IN_PARTITION)
        snprintf(key + strlen(key), size - strlen(key), "/%s", association->partition);
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
}

struct association_tables {
    json_object *parents, *limits, *per_job;
};

/* The levels above the association must be in the tables already. */
static void put_association(const struct accounting *accounting,
                            const slurmdb_assoc_rec_t *association,
                            const struct association_tables *tables)
{
    enum level level = level_of(association);
    int64_t limit = licence_limit(accounting, association->grp_tres_ctld);
    int64_t per_job = licence_limit(accounting, association->max_tres_ctld);
    int64_t per_job_above = NO_LIMIT;
    char key[1024];

    for (enum level above = OF_ACCOUNT; above < level; above++) {
        name_association(association, above, key, sizeof key);
        per_job_above = json_get_int(tables->per_job, key, per_job_above);
        /* A user's plain limit does not cover a partition that has an association of its own. */
        if (above == OF_USER && limit < 0 && json_get_int(tables->limits, key, -1) >= 0)
            limit = NO_LIMIT;
    }
    name_association(association, level, key, sizeof key);
    if (level == OF_ACCOUNT)
        json_put_text(tables->parents, key, or_empty(association->parent_acct));
    if (limit >= 0)
        json_put_int(tables->limits, key, limit);

    /* Slurm copies an account's MaxTRESPerJob to all its users, so only exceptions are listed. */
    if (per_job < 0)
        per_job = NO_LIMIT;
    if (per_job != per_job_above)
        json_put_int(tables->per_job, key, per_job);
}

static void put_associations(const struct accounting *accounting)
{
    struct association_tables tables = {
        .parents = json_object_new_object(),
        .limits = json_object_new_object(),
        .per_job = json_object_new_object(),
    };

    for (enum level level = OF_ACCOUNT; level <= OF_USER_IN_PARTITION; level++) {
        void *each = slurm_list_iterator_create(accounting->info->assoc_list);

        for (const slurmdb_assoc_rec_t *association; (association = slurm_list_next(each));)
            if (level_of(association) == level)
                put_association(accounting, association, &tables);
        slurm_list_iterator_destroy(each);
    }
    json_put(accounting->report, "parents", tables.parents);
    json_put(accounting->report, "limits", tables.limits);
    json_put(accounting->report, "per_job", tables.per_job);
}

static void put_qos(const struct accounting *accounting)
{
    json_object *all = json_object_new_object();
    void *each = slurm_list_iterator_create(accounting->info->qos_list);

    for (const slurmdb_qos_rec_t *qos; (qos = slurm_list_next(each));) {
        json_object *limits = json_object_new_object(), *partitions = json_object_new_array();
        put_limit(accounting, limits, "jobs", qos->grp_tres_ctld);
        put_limit(accounting, limits, "per_job", qos->max_tres_pj_ctld);
        put_limit(accounting, limits, "jobs_per_user", qos->max_tres_pu_ctld);
        put_limit(accounting, limits, "jobs_per_account", qos->max_tres_pa_ctld);
        if (qos->flags & QOS_FLAG_OVER_PART_QOS)
            json_put_bool(limits, "over_partition", true);
        if (qos->limit_factor < NO_VAL)
            json_put(limits, "limit_factor", json_object_new_double(qos->limit_factor));
        bool has_limit = !limits || json_object_object_length(limits) > 0;
        for (uint32_t i = 0; i < accounting->partitions->record_count; i++) {
            const partition_info_t *partition = &accounting->partitions->partition_array[i];
            if (!strcasecmp(or_empty(partition->qos_char), or_empty(qos->name)))
                json_push(partitions, json_new_text(partition->name));
        }
        json_put(limits, "partitions", partitions);
        if (has_limit)
            json_put(all, or_empty(qos->name), limits);
        else
            json_object_put(limits);
    }
    slurm_list_iterator_destroy(each);
    json_put(accounting->report, "qos", all);
}

static void put_users(const struct accounting *accounting)
{
    json_object *names = json_object_new_array();
    void *each = slurm_list_iterator_create(accounting->info->user_list);

    for (const slurmdb_user_rec_t *user; (user = slurm_list_next(each));)
        json_push(names, json_new_text(or_empty(user->name)));
    slurm_list_iterator_destroy(each);
    json_put(accounting->report, "users", names);
}

static void write_report(const struct accounting *accounting)
{
    const assoc_mgr_info_msg_t *info = accounting->info;
    json_object *names = json_object_new_array();

    for (uint32_t i = 0; i < accounting->partitions->record_count; i++)
        json_push(names, json_new_text(or_empty(accounting->partitions->partition_array[i].name)));
    json_put(accounting->report, "partitions", names);
    /* Without slurmdbd there are no associations, and any account will do. */
    if (!info->assoc_list || slurm_list_count(info->assoc_list) == 0)
        return;
    put_associations(accounting);
    if (info->qos_list)
        put_qos(accounting);
    if (info->user_list)
        put_users(accounting);
}

json_object *controller_accounts(struct error *error)
{
    assoc_mgr_info_request_msg_t request = {
        .flags = ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_QOS | ASSOC_MGR_INFO_FLAG_USERS};
    struct accounting accounting = {0};

    if (slurm_load_partitions(0, &accounting.partitions, SHOW_ALL) != SLURM_SUCCESS ||
        slurm_load_assoc_mgr_info(&request, &accounting.info) != SLURM_SUCCESS ||
        !accounting.info) {
        slurm_failure(error);
    } else {
        accounting.report = json_object_new_object();
        error_format(error, "out of memory");
        if (accounting.report)
            write_report(&accounting);
    }
    if (accounting.info)
        slurm_free_assoc_mgr_info_msg(accounting.info);
    if (accounting.partitions)
        slurm_free_partition_info_msg(accounting.partitions);
    return accounting.report;
}
