#include "am/report/views.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "am/report/drains.h"
#include "am/report/request.h"
#include "am/report/trials.h"
#include "am/report/verdict.h"
#include "common/hostlist.h"
#include "common/tenant.h"
#include "model/alloc/drawing.h"
#include "model/fabric/topology.h"
#include "model/policy/accounts.h"
#include "model/policy/chooser.h"

enum {
    MEMBERSHIP_SIZE = JOB_MAX_NAME + PROTOCOL_MAX_NAME + 2
};

static bool lists(const struct strlist *tenants, const char *tenant)
{
    for (size_t i = 0; i < tenants->count; i++)
        if (!strcasecmp(tenants->items[i], tenant))
            return true;
    return false;
}

static int add_once(struct strlist *tenants, const char *tenant)
{
    return lists(tenants, tenant) ? 0 : strlist_add(tenants, tenant);
}

/* Accounts of one name in two clusters need not be related. A user or a PKey is the same in all. */
static void name_membership(const struct viewer *viewer, const char *cluster, const char *tenant,
                            char name[MEMBERSHIP_SIZE])
{
    if (core_settings(viewer->core)->tenant_source != TENANT_BY_ACCOUNT)
        cluster = "";
    snprintf(name, MEMBERSHIP_SIZE, "%s/%s", cluster, tenant);
}

static bool is_member(const struct viewer *viewer, const struct strlist *memberships,
                      const char *cluster, const char *tenant)
{
    char name[MEMBERSHIP_SIZE];

    name_membership(viewer, cluster, tenant, name);
    return lists(memberships, name);
}

bool viewer_sees(const struct viewer *viewer, const char *tenant)
{
    return viewer->sees_all || lists(&viewer->tenants, tenant);
}

bool viewer_sees_in(const struct viewer *viewer, const char *cluster, const char *tenant)
{
    return viewer->sees_all || is_member(viewer, &viewer->memberships, cluster, tenant);
}

static const struct privacy *privacy_seen_by(const struct viewer *viewer)
{
    return core_policy(viewer->core)->privacy;
}

static bool is_own_tenant(const struct viewer *viewer, const char *tenant)
{
    return core_settings(viewer->core)->tenant_source == TENANT_BY_USER && viewer->user &&
           tenant_equal(viewer->user, tenant);
}

bool viewer_is_denied(const struct viewer *viewer, const char *tenant, unsigned data)
{
    return !is_own_tenant(viewer, tenant) && (viewer->hidden & data);
}

bool viewer_sees_usage(const struct viewer *viewer, const char *cluster, const char *tenant)
{
    if (viewer->sees_all)
        return true;
    if (!is_member(viewer, &viewer->granted_memberships, cluster, tenant))
        return false;
    if (is_own_tenant(viewer, tenant))
        return true;
    return !((viewer->hidden | viewer->hidden_of_past) & (PRIVATE_JOBS | PRIVATE_USAGE));
}

static bool hides_jobs(const struct viewer *viewer, const char *cluster)
{
    return !viewer->sees_all && (privacy_of(privacy_seen_by(viewer), cluster) & PRIVATE_JOBS);
}

static bool sees_job(const struct viewer *viewer, const char *cluster, const char *tenant,
                     int64_t uid)
{
    if (viewer->sees_all || uid == viewer->uid)
        return true;
    return is_member(viewer, &viewer->memberships, cluster, tenant) && !hides_jobs(viewer, cluster);
}

/* A grant that is being torn down may have no job, and so no owner. */
static bool sees_grant(const struct viewer *viewer, const struct grant *grant)
{
    int64_t uid = -1;

    if (grant->job)
        uid = grant->job->run->facts.uid;
    return sees_job(viewer, grant->cluster, grant->shared.tenant, uid);
}

static bool sees_event(const struct viewer *viewer, const struct history_entry *entry)
{
    if (viewer->sees_all || entry->uid == viewer->uid)
        return true;
    return is_member(viewer, &viewer->granted_memberships, entry->cluster, entry->tenant) &&
           !hides_jobs(viewer, entry->cluster);
}

/* Under PrivateData=nodes, slurmctld tells a user neither the nodes' names nor which are busy. */
static int require_nodes(const struct viewer *viewer, struct error *error)
{
    if (viewer->sees_all)
        return 0;
    if (privacy_seen_by(viewer)->count == 0)
        return fail(error, "only root and slurm_user may see the nodes until a watcher has "
                           "reported Slurm's PrivateData; is sharp_slurm watch running?");
    if (privacy_of_any(privacy_seen_by(viewer)) & PRIVATE_NODES)
        return fail(error, "only root and slurm_user may see the nodes: Slurm has "
                           "PrivateData=nodes");
    return 0;
}

static int note_own_job(struct viewer *viewer, const char *user, const char *cluster,
                        const char *tenant, bool was_granted)
{
    char membership[MEMBERSHIP_SIZE];

    viewer->user = user;
    name_membership(viewer, cluster, tenant, membership);
    if (add_once(&viewer->memberships, membership) < 0)
        return -1;
    if (was_granted && add_once(&viewer->granted_memberships, membership) < 0)
        return -1;
    return add_once(&viewer->tenants, tenant);
}

int viewer_init(struct viewer *viewer, const struct core *core, uid_t uid, bool sees_all)
{
    const struct privacy *privacy = core_policy(core)->privacy;
    int result = 0;

    *viewer = (struct viewer){.core = core, .sees_all = sees_all, .uid = uid};
    if (sees_all)
        return 0;
    viewer->hidden = privacy_of_any(privacy);
    for (const struct history_entry *entry = core_history(core)->entries; entry;
         entry = entry->next) {
        /* The daemon's own events, such as a change of the fabric, are of no cluster. */
        if (*entry->cluster)
            viewer->hidden_of_past |= privacy_of(privacy, entry->cluster);
        if (entry->uid == uid)
            result |= note_own_job(viewer, entry->user, entry->cluster, entry->tenant,
                                   !strcmp(entry->event, "granted"));
    }
    CORE_EACH_JOB(core, job) {
        const struct run *run = job->run;
        if (!run)
            continue;
        viewer->hidden |= privacy_of(privacy, job->cluster);
        if (run->facts.uid == uid)
            result |= note_own_job(viewer, run->facts.user, job->cluster, run->tenant,
                                   run->state == RUN_GRANTED);
    }
    return result;
}

void viewer_free(struct viewer *viewer)
{
    strlist_free(&viewer->tenants);
    strlist_free(&viewer->memberships);
    strlist_free(&viewer->granted_memberships);
}

json_object *view_wrap(const char *key, json_object *value, struct error *error)
{
    json_object *object = json_object_new_object();

    json_put(object, key, value);
    error_format(error, "out of memory");
    return object;
}

static json_object *grant_json(const struct grant *grant)
{
    const struct placement *placement = grant->shared.placement;
    char *hosts =
        hostlist_compress((const char *const *)placement->hosts.items, placement->hosts.count);
    json_object *entry = json_object_new_object();

    json_put_text(entry, "job", grant->job_id);
    json_put_text(entry, "cluster", grant->cluster);
    json_put_text(entry, "tenant", grant->shared.tenant);
    json_put_text(entry, "status", grant_status(grant));
    json_put_bool(entry, "observed", grant->observed);
    json_put_text(entry, "grant", grant->shared.id);
    json_put_text(entry, "user", grant->job ? grant->job->run->facts.user : NULL);
    json_put(entry, "hosts", hosts ? json_new_text(hosts) : NULL);
    json_put_int(entry, "since", grant->since_us / 1000000);
    json_put_text(entry, "type", tree_type_word(placement->type));
    json_put(entry, "trees", placement_trees_json(placement));
    placement_put_groups(entry, placement);
    if (grant->job && *grant->job->run->facts.alias)
        json_put_text(entry, "alias", grant->job->run->facts.alias);
    char words[WORDS_MAX_TEXT];
    if (grant->job)
        json_put_text(entry, "words", words_format(&grant->job->run->facts.words, words));
    free(hosts);
    return entry;
}

static json_object *waiting_json(const struct viewer *viewer, const struct job *job, int64_t place)
{
    const struct run *run = job->run;
    const struct refusal *refusal = job_why_waiting(job);
    json_object *entry = json_object_new_object();
    struct timekeeper *time = core_time(viewer->core);
    int64_t wall_ms = time->wall_us(time) / 1000 - time->steady_ms(time);
    enum refusal_view view = viewer->sees_all ? REFUSAL_FULL : REFUSAL_FOR_TENANT;
    int64_t holder_ends = refusal_clears_at(refusal, view);
    char words[WORDS_MAX_TEXT];

    refusal_put_json(entry, refusal, view);
    json_put_text(entry, "words", words_format(&run->facts.words, words));
    json_put_text(entry, "status", "waiting");
    json_put_text(entry, "job", job->id);
    json_put_text(entry, "alias", *run->facts.alias ? run->facts.alias : NULL);
    json_put_text(entry, "cluster", job->cluster);
    json_put_text(entry, "tenant", run->tenant);
    json_put_text(entry, "user", run->facts.user);
    json_put_text(entry, "hosts", run->facts.hosts);
    json_put_int(entry, "place", place);
    json_put_int(entry, "since", (wall_ms + run->arrived_ms) / 1000);
    if (run->wait_until)
        json_put_int(entry, "until", (wall_ms + run->wait_until) / 1000);
    if (holder_ends)
        json_put_int(entry, "holder_ends", holder_ends);
    return entry;
}

/* A job that the scheduler plugin keeps pending, and that so has no hosts yet. */
static json_object *pending_json(const struct viewer *viewer, const char *cluster, json_object *job,
                                 int64_t place)
{
    static const char *const copied[] = {"job",    "alias", "tenant", "user",
                                         "reason", "since", "starts", "words"};
    json_object *entry = json_object_new_object(), *value;

    for (size_t i = 0; i < COUNT_OF(copied); i++)
        if (json_object_object_get_ex(job, copied[i], &value) && value)
            json_put(entry, copied[i], json_object_get(value));
    json_put_text(entry, "message",
                  json_get_text(job, viewer->sees_all ? "message" : "tenant_message", ""));
    json_put_text(entry, "status", "waiting");
    json_put_text(entry, "cluster", cluster);
    json_put_int(entry, "place", place);
    return entry;
}

static bool is_in(const char *cluster, const char *wanted)
{
    return !wanted || !strcmp(cluster, wanted);
}

static json_object *all_waiting_json(const struct viewer *viewer, const char *name,
                                     const char *only_cluster)
{
    json_object *waiting = json_object_new_array();
    int64_t place = 0;

    for (const struct job *job = NULL; (job = core_next_waiting(viewer->core, job));)
        if (++place && sees_job(viewer, job->cluster, job->run->tenant, job->run->facts.uid) &&
            is_in(job->cluster, only_cluster) &&
            (!name || job_goes_by(job->id, job->run->facts.alias, name)))
            json_push(waiting, waiting_json(viewer, job, place));
    if (!core_pending(viewer->core))
        return waiting;
    json_object_object_foreach(core_pending(viewer->core), cluster, jobs) {
        for (size_t i = 0; i < json_length(jobs); i++) {
            json_object *job = json_object_array_get_idx(jobs, i);
            const char *id = json_get_text(job, "job", "");
            const struct job *known = core_find_job(viewer->core, (struct job_name){cluster, id});
            if (!(known && known->run) && ++place && is_in(cluster, only_cluster) &&
                sees_job(viewer, cluster, json_get_text(job, "tenant", ""),
                         json_get_int(job, "uid", -1)) &&
                (!name || job_goes_by(id, json_get_text(job, "alias", ""), name)))
                json_push(waiting, pending_json(viewer, cluster, job, place));
        }
    }
    return waiting;
}

json_object *view_jobs(const struct viewer *viewer, json_object *request, struct error *error)
{
    json_object *jobs = json_object_new_array();
    const char *name = json_get_text(request, "job", NULL);
    const char *cluster = json_get_text(request, "cluster", NULL);
    int64_t hidden = 0;

    CORE_EACH_GRANT(viewer->core, grant) {
        if (!is_in(grant->cluster, cluster))
            continue;
        if (name &&
            !job_goes_by(grant->job_id, grant->job ? grant->job->run->facts.alias : "", name))
            continue;
        if (grant->holding && sees_grant(viewer, grant))
            json_push(jobs, grant_json(grant));
        else if (grant->holding && !hides_jobs(viewer, grant->cluster))
            hidden++;
    }
    json_object *view = view_wrap("jobs", jobs, error);
    if (hidden)
        json_put_int(view, "other_tenants_jobs", hidden);
    json_object *waiting = all_waiting_json(viewer, name, cluster);
    if (json_length(waiting) || !json_is_whole(waiting))
        json_put(view, "waiting", waiting);
    else
        json_object_put(waiting);
    return view;
}

static void push_trees(json_object *list, const struct grant *grant)
{
    json_object *trees = placement_trees_json(grant->shared.placement);

    if (!json_is_whole(trees))
        json_push(list, NULL);
    for (size_t i = 0; i < json_length(trees); i++) {
        json_object *tree = json_object_get(json_object_array_get_idx(trees, i));
        json_put_text(tree, "job", grant->job_id);
        json_put_text(tree, "cluster", grant->cluster);
        json_put_text(tree, "tenant", grant->shared.tenant);
        json_push(list, tree);
    }
    json_object_put(trees);
}

json_object *view_trees(const struct viewer *viewer, json_object *request, struct error *error)
{
    json_object *trees = json_object_new_array();

    (void)request;
    CORE_EACH_GRANT(viewer->core, grant)
        if (grant->holding && sees_grant(viewer, grant))
            push_trees(trees, grant);
    return view_wrap("trees", trees, error);
}

static json_object *event_json(const struct viewer *viewer, const struct history_entry *entry)
{
    json_object *event = json_parse_object(entry->json, strlen(entry->json), NULL);

    if (!viewer->sees_all)
        json_put_text(event, "message", json_get_text(event, "tenant_message", NULL));
    if (event && !viewer->sees_all)
        json_object_object_del(event, "holders");
    if (event && !viewer->sees_all)
        json_object_object_del(event, "more_holders");
    if (event)
        json_object_object_del(event, "tenant_message");
    return event;
}

/* What a request for the history asks for. A NULL text matches all. */
struct history_filter {
    const char *job, *event, *tenant, *user, *search, *cluster;
    int64_t since, until;
};

static bool matches(const struct viewer *viewer, const struct history_filter *filter,
                    const struct history_entry *entry)
{
    const struct policy *policy = core_policy(viewer->core);
    json_object *accounts = policy->settings->tenant_source == TENANT_BY_ACCOUNT
                                ? accounts_of_cluster(policy->accounts, entry->cluster)
                                : NULL;

    return sees_event(viewer, entry) && entry->time >= filter->since &&
           entry->time < filter->until && is_in(entry->cluster, filter->cluster) &&
           (!filter->job || job_goes_by(entry->job, entry->alias, filter->job)) &&
           (!filter->event || !strcmp(filter->event, entry->event)) &&
           (!filter->user || !strcmp(filter->user, entry->user)) &&
           (!filter->tenant || tenant_equal(filter->tenant, entry->tenant) ||
            account_is_under(accounts, entry->tenant, filter->tenant));
}

/* The best first. The status page ranks the running jobs by the same rule. */
enum likeness {
    LIKE_WHOLE_NAME,
    LIKE_PART_OF_NAME,
    LIKE_NO_NAME,
};

static enum likeness likeness_of(const struct history_entry *entry, const char *text)
{
    const char *names[] = {entry->user, entry->tenant, entry->job, entry->alias};
    char job[2 * PROTOCOL_MAX_NAME], alias[2 * PROTOCOL_MAX_NAME];
    enum likeness likeness = LIKE_NO_NAME;

    if (!text)
        return LIKE_WHOLE_NAME;
    if (strchr(text, '/')) {
        snprintf(job, sizeof job, "%s/%s", entry->cluster, entry->job);
        snprintf(alias, sizeof alias, "%s/%s", entry->cluster, entry->alias);
        names[2] = *entry->job ? job : "";
        names[3] = *entry->alias ? alias : "";
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!strcasecmp(names[i], text))
            return LIKE_WHOLE_NAME;
        if (strcasestr(names[i], text))
            likeness = LIKE_PART_OF_NAME;
    }
    return likeness;
}

json_object *view_history(const struct viewer *viewer, json_object *request, struct error *error)
{
    struct history_filter filter = {.until = INT64_MAX};
    int64_t last = 100, matching = 0;

    if (json_read_text(request, "job", JOB_MAX_NAME, &filter.job, error) < 0 ||
        json_read_text(request, "cluster", JOB_MAX_NAME, &filter.cluster, error) < 0 ||
        json_read_text(request, "event", JOB_MAX_NAME, &filter.event, error) < 0 ||
        json_read_text(request, "tenant", PROTOCOL_MAX_NAME, &filter.tenant, error) < 0 ||
        json_read_text(request, "user", PROTOCOL_MAX_NAME, &filter.user, error) < 0 ||
        json_read_text(request, "search", PROTOCOL_MAX_NAME, &filter.search, error) < 0 ||
        json_read_int(request, "since", 0, INT64_MAX, &filter.since, error) < 0 ||
        json_read_int(request, "until", 0, INT64_MAX, &filter.until, error) < 0 ||
        json_read_int(request, "last", 1, 100000, &last, error) < 0)
        return NULL;
    json_object *events = json_object_new_array();
    enum likeness least = filter.search ? LIKE_PART_OF_NAME : LIKE_WHOLE_NAME;
    for (enum likeness wanted = LIKE_WHOLE_NAME; wanted <= least; wanted++)
        for (const struct history_entry *entry = NULL;
             (entry = history_before(core_history(viewer->core), entry));)
            if (likeness_of(entry, filter.search) == wanted && matches(viewer, &filter, entry) &&
                ++matching <= last)
                json_push(events, event_json(viewer, entry));
    json_object *view = view_wrap("events", events, error);
    if (matching > last)
        json_put_int(view, "earlier_events", matching - last);
    return view;
}

/* The scheduler plugin keeps its plans to itself, and tells only when each job is to start. */
static bool has_planned_jobs(const struct core *core)
{
    if (!core_pending(core))
        return false;
    json_object_object_foreach(core_pending(core), cluster, jobs) {
        (void)cluster;
        for (size_t i = 0; i < json_length(jobs); i++)
            if (json_get_int(json_object_array_get_idx(jobs, i), "starts", 0))
                return true;
    }
    return false;
}

static json_object *why_json(const struct viewer *viewer, const struct decision *decision,
                             struct error *error)
{
    const struct refusal *refusal = &decision->proposal.refusal;
    const char *tenant = decision->tenant;
    bool by_pkey = core_settings(viewer->core)->tenant_source == TENANT_BY_PKEY;
    json_object *view = NULL;

    if (refusal->reason == REASON_BAD_REQUEST) {
        error_format(error, "%s", refusal->message);
    } else if (*tenant && !viewer_sees(viewer, tenant)) {
        error_format(error, "no job of yours is known under %s%s",
                     by_pkey ? "these hosts' PKey" : "tenant ", by_pkey ? "" : tenant);
    } else if (decision->proposal.holding) {
        const struct placement *placement = holding_placement(decision->proposal.holding);
        view = view_wrap("trees", placement_trees_json(placement), error);
        json_put_text(view, "status", "granted");
        json_put_text(view, "type", tree_type_word(placement->type));
        json_put_int(view, "rails", placement->rails);
        json_put_int(view, "host_rails", placement->host_rails);
        if (has_planned_jobs(viewer->core))
            json_put_bool(view, "has_planned_jobs", true);
        placement_put_groups(view, placement);
        allocator_put_drained_rail(core_policy(viewer->core)->allocator, placement, view);
        refusal_put_fallback(view, refusal, viewer->sees_all ? REFUSAL_FULL : REFUSAL_FOR_TENANT);
    } else {
        view = view_wrap("contended", json_object_new_boolean(refusal->contended), error);
        refusal_put_json(view, refusal, viewer->sees_all ? REFUSAL_FULL : REFUSAL_FOR_TENANT);
    }
    json_put_text(view, "tenant", *tenant ? tenant : NULL);
    return view;
}

void why_cancel(struct why *why)
{
    core_cancel_dry_run(&why->dry_run);
    viewer_free(&why->viewer);
}

static void why_decided(struct dry_run *dry_run, const struct decision *decision)
{
    struct why *why = CONTAINER_OF(dry_run, struct why, dry_run);
    struct error error;
    json_object *reply = why_json(&why->viewer, decision, &error);

    viewer_free(&why->viewer);
    why->done(why, reply, &error);
}

/* A user asks from a cluster in which the account is theirs, and so learns of no namesake's jobs.
 */
static int choose_cluster(const struct viewer *viewer, const char *given, const char *tenant,
                          struct dry_run *dry_run, struct error *error)
{
    snprintf(dry_run->cluster, sizeof dry_run->cluster, "%s", given);
    if (viewer->sees_all || core_settings(viewer->core)->tenant_source != TENANT_BY_ACCOUNT ||
        !viewer_sees(viewer, tenant))
        return 0;
    if (*given && !is_member(viewer, &viewer->memberships, given, tenant))
        return fail(error, "no job of yours is known under tenant %s in cluster %s", tenant, given);
    for (size_t i = 0; i < viewer->memberships.count && !*dry_run->cluster; i++) {
        const char *name = viewer->memberships.items[i];
        if (!strcasecmp(job_name_id(name), tenant))
            snprintf(dry_run->cluster, sizeof dry_run->cluster, "%.*s", (int)strcspn(name, "/"),
                     name);
    }
    return 0;
}

static int ask_why(struct why *why, json_object *request, struct error *error)
{
    const struct viewer *viewer = &why->viewer;
    const char *tenant = viewer->tenants.count == 1 ? viewer->tenants.items[0] : "";
    struct job_facts facts = {.hosts = "", .partition = ""};
    const char *cluster = "";

    if (require_nodes(viewer, error) < 0 ||
        json_read_text(request, "hosts", PROTOCOL_MAX_REQUEST, &facts.hosts, error) < 0 ||
        json_read_text(request, "tenant", PROTOCOL_MAX_NAME, &tenant, error) < 0 ||
        json_read_text(request, "cluster", JOB_MAX_NAME, &cluster, error) < 0 ||
        request_read_words(request, &facts.words, error) < 0)
        return -1;
    if (core_settings(viewer->core)->tenant_source == TENANT_BY_PKEY)
        tenant = ""; /* the hosts decide */
    facts.user = facts.account = tenant;
    /* The name decides which of the jobs in the way are the viewer's own. */
    if (viewer->user && *tenant && core_settings(viewer->core)->tenant_source == TENANT_BY_ACCOUNT)
        facts.user = viewer->user;
    facts.uid = (uid_t)viewer->uid;
    why->dry_run = (struct dry_run){.done = why_decided};
    if (choose_cluster(viewer, cluster, tenant, &why->dry_run, error) < 0)
        return -1;
    /* A dry run changes nothing that a viewer can see. */
    return core_dry_run((struct core *)viewer->core, &facts, &why->dry_run, error);
}

void why_start(struct why *why, json_object *request)
{
    struct error error;

    if (ask_why(why, request, &error) == 0)
        return;
    viewer_free(&why->viewer);
    why->done(why, NULL, &error);
}

/* Those of the list, or with NULL all, that the fabric has. The caller frees the array. */
static uint32_t *find_hosts(const struct fabric *fabric, const char *list, uint32_t *count,
                            struct error *error)
{
    uint32_t *hosts = calloc(fabric->host_count + 1, sizeof *hosts);
    struct strlist names = {0};

    if (!hosts || (list && hostlist_expand(list, &names, error) < 0)) {
        free(hosts);
        return NULL;
    }
    for (size_t i = 0; i < names.count; i++) {
        uint32_t host = fabric_find_host(fabric, names.items[i]);
        if (host != FABRIC_NONE)
            hosts[host] = true;
    }
    for (uint32_t i = 0; i < fabric->host_count; i++)
        if (!list || hosts[i])
            hosts[(*count)++] = i;
    strlist_free(&names);
    return hosts;
}

static json_object *host_list_json(const struct fabric *fabric, const uint32_t *hosts,
                                   uint32_t count)
{
    const char **names = calloc(count, sizeof *names);

    for (uint32_t i = 0; names && i < count; i++)
        names[i] = fabric->hosts[hosts[i]].name;
    char *list = names ? hostlist_compress(names, count) : NULL;
    json_object *json = list ? json_new_text(list) : NULL;
    free(list);
    free(names);
    return json;
}

json_object *view_offers(const struct viewer *viewer, json_object *request, struct error *error)
{
    const struct policy *policy = core_policy(viewer->core);
    struct selection selection = {0};
    const char *from = NULL;
    struct words words;
    int64_t nodes = 2;

    error_format(error, "out of memory");
    if (require_nodes(viewer, error) < 0 ||
        json_read_text(request, "hosts", PROTOCOL_MAX_REQUEST, &from, error) < 0 ||
        json_read_int(request, "nodes", 2, HOSTLIST_MAX_HOSTS, &nodes, error) < 0 ||
        request_read_words(request, &words, error) < 0)
        return NULL;
    uint32_t *candidates = find_hosts(policy->fabric, from, &selection.candidate_count, error);
    struct chooser *chooser = candidates ? chooser_create(policy->fabric) : NULL;
    json_object *offers = chooser ? json_object_new_array() : NULL;
    struct shape shape = shape_of_words(&words, policy->settings, policy->fabric);
    const char *type = tree_type_word(shape.type);
    const uint32_t *offer;

    selection.candidates = candidates;
    selection.wanted = selection.fewest = (uint32_t)nodes;
    shape.type = shape.type == TREE_LLT ? TREE_LLT : TREE_SAT;
    if (chooser)
        chooser_begin(chooser, policy->allocator, &shape, &selection);
    for (uint32_t count; chooser && (count = chooser_next(chooser, &offer));)
        json_push(offers, host_list_json(policy->fabric, offer, count));
    chooser_free(chooser);
    free(candidates);
    if (!offers)
        return NULL;
    json_object *view = view_wrap("offers", offers, error);
    json_put_text(view, "type", type);
    return view;
}

json_object *view_fabric(const struct viewer *viewer, json_object *request, struct error *error)
{
    (void)request;
    if (require_nodes(viewer, error) < 0)
        return NULL;
    error_format(error, "out of memory");
    json_object *report = fabric_report(core_fabric(viewer->core));
    drains_put_summary(report, viewer->core);
    return report;
}

json_object *view_topology(const struct viewer *viewer, json_object *request, struct error *error)
{
    if (require_nodes(viewer, error) < 0)
        return NULL;
    return fabric_topology(core_fabric(viewer->core), request, error);
}

static json_object *pkeys_json(const struct tenancy *tenancy)
{
    enum pkey_source source = pkey_source_of(tenancy->settings);
    json_object *report = json_object_new_object();

    json_put_text(report, "source", pkey_source_word(source));
    json_put_bool(report, "known", tenancy->heard[source]);
    json_put_int(report, "count", (int64_t)tenancy_table(tenancy)->count);
    return report;
}

json_object *report_status(const struct reporter *reporter, bool for_trusted)
{
    const struct core *core = reporter->core;
    static const char *const shown[] = {"driver", "mode", "enforce_partitions", "enforce_accounts"};
    json_object *view = json_object_new_object();

    json_put_text(view, "version", PACKAGE_VERSION);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        struct buffer value = {0};
        if (setting_get(&settings_table, core_settings(core), shown[i], &value, NULL) == 0 &&
            strcmp(buffer_text(&value), "(null)"))
            json_put_text(view, shown[i], buffer_text(&value));
        buffer_free(&value);
    }
    if (core_driver(core)->report)
        core_driver(core)->report(core_driver(core), view);
    json_put_bool(view, "saving", core_is_saving(core));
    json_put_bool(view, "ledger_empty", core_ledger_is_empty(core));
    if (core_settings(core)->tenant_source == TENANT_BY_PKEY)
        json_put(view, "pkeys", pkeys_json(core_tenancy(core)));
    json_object *unknown = for_trusted ? unknown_names_json(core) : NULL;
    if (json_length(unknown))
        json_put(view, "unknown_names", unknown);
    else
        json_object_put(unknown);
    if (for_trusted)
        drains_put_summary(view, core);
    trials_put_status(view, core, for_trusted);
    if (reporter->add_status)
        reporter->add_status(reporter, view, for_trusted);
    return view;
}

static json_object *grant_drawing(const struct core *core, const struct grant *grant)
{
    json_object *drawing = drawing_json(core_fabric(core), grant->shared.placement);

    json_put_text(drawing, "job", grant->job_id);
    json_put_text(drawing, "cluster", grant->cluster);
    json_put_text(drawing, "tenant", grant->shared.tenant);
    json_put_text(drawing, "driver", core_driver(core)->name);
    return drawing;
}

json_object *view_drawing(const struct viewer *viewer, json_object *request, struct error *error)
{
    json_object *drawings;
    const char *job, *cluster = NULL;

    if (request_read_name(request, "job", &job, error) < 0 ||
        json_read_text(request, "cluster", JOB_MAX_NAME, &cluster, error) < 0)
        return NULL;
    drawings = json_object_new_array();
    CORE_EACH_GRANT(viewer->core, grant)
        if (grant->job && job_goes_by(grant->job_id, grant->job->run->facts.alias, job) &&
            (!cluster || !strcmp(grant->cluster, cluster)) && sees_grant(viewer, grant))
            json_push(drawings, grant_drawing(viewer->core, grant));
    return view_wrap("drawings", drawings, error);
}
