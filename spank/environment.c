#include "spank/environment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/rdma/node.h"
#include "common/rdma/service_record.h"
#include "spank/nccl_conf.h"
#include "spank/text.h"

/*
 * These start with SLURM_ so that --export passes them on. The first lists what we set, as
 * NAME:VALUE,..., with ';' for a value's commas. The second keeps each value that we replaced.
 */
#define MARKS "SLURM_SHARP_SET"
#define REPLACED "SLURM_SHARP_WAS_"
/* The user's list of variables that a streaming grant is not to set. */
#define LEFT_TO_PROGRAM "SLURM_SHARP_UNSET"

#define NCCL_ON "NCCL_COLLNET_ENABLE=1,SHARP_COLL_ENABLE_SAT=1,"
#define NCCL_OFF "NCCL_COLLNET_ENABLE=0,"
#define MPI_OFF "HCOLL_ENABLE_SHARP=0,UCC_TL_SHARP_TUNE=0"
#define MPI_STREAMING "HCOLL_ENABLE_SHARP=1,UCC_TL_SHARP_TUNE=inf"
#define MPI_LOW_LATENCY "SHARP_COLL_ENABLE_SAT=0,HCOLL_ENABLE_SHARP=1,UCC_TL_SHARP_TUNE=0-4K:inf"

/* One application of a verdict. */
struct change {
    const struct environment *environment;
    const struct verdict *verdict;
    bool insists, has_trees, streams;
    struct buffer marks;
    struct buffer overruled, standing; /* the user's values that disagree with the grant */
    struct buffer decided; /* switches that were left to the program, but are set in a file */
};

/* An empty value unsets, as NULL does. */
static void set(const struct environment *environment, const char *name, const char *value)
{
    if (value && *value)
        environment->set(environment->context, name, value);
    else if (environment_get(environment, name))
        environment->set(environment->context, name, NULL);
}

/* Puts back what the user had, unless the user has set the variable again since. */
static void take_back(const struct environment *environment, const char *name, const char *ours)
{
    const char *current = environment_get(environment, name);
    bool is_ours = !strcmp(or_empty(current), ours);
    char replaced[128];

    snprintf(replaced, sizeof replaced, REPLACED "%s", name);
    if (is_ours)
        set(environment, name, environment_get(environment, replaced));
    set(environment, replaced, NULL);
}

void environment_clear(const struct environment *environment)
{
    static const char *const ours[] = {
        "SHARP_GRANT",      "SHARP_GRANT_REASON", "SHARP_GRANT_ID",    "SHARP_GRANT_TYPE",
        "SHARP_GRANT_HCAS", "SHARP_GRANT_KEY",    "SHARP_GRANT_GROUP", MARKS};
    const char *marks = environment_get(environment, MARKS);
    struct strlist items = {0};

    strlist_split(&items, or_empty(marks), ",");
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i];
        const char *name = strsep(&value, ":");
        replace_all(value, ';', ',');
        if (value)
            take_back(environment, name, value);
    }
    strlist_free(&items);
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        set(environment, ours[i], NULL);
}

/* Sets the variable so that environment_clear can take it back. */
static void put(struct change *change, const char *name, const char *value)
{
    const struct environment *environment = change->environment;
    char replaced[128];

    snprintf(replaced, sizeof replaced, REPLACED "%s", name);
    set(environment, replaced, environment_get(environment, name));
    set(environment, name, value);
    add_separator(&change->marks, ",");
    buffer_printf(&change->marks, "%s:", name);
    size_t start = change->marks.length;
    buffer_printf(&change->marks, "%s", value);
    if (!change->marks.failed)
        replace_all(change->marks.data + start, ',', ';');
}

static void put_if_unset(struct change *change, const char *name, const char *value)
{
    if (!environment_get(change->environment, name))
        put(change, name, value);
}

static void note(const struct change *change, struct buffer *list, const char *name)
{
    const char *users = environment_get(change->environment, name);
    struct nccl_setting filed;

    add_separator(list, ", ");
    if (users)
        buffer_printf(list, "%s=%.100s", name, users);
    else if (nccl_conf_find(change->environment, name, &filed))
        buffer_printf(list, "%s=%.100s (in %.200s)", name, filed.value, filed.file);
}

static void overrule(struct change *change, const char *name, const char *value)
{
    note(change, &change->overruled, name);
    put(change, name, value);
}

/* The user's value would keep the job off its trees. Only a job that insists loses that choice. */
static void settle_conflict(struct change *change, const char *name, const char *value)
{
    if (change->insists)
        overrule(change, name, value);
    else
        note(change, &change->standing, name);
}

/* The program sets this switch itself. A job that insists must not start with it off. */
static void leave_to_program(struct change *change, const char *name)
{
    const char *users = environment_get(change->environment, name);
    struct nccl_setting filed;

    if (users && (switch_is_on(name, users) || !change->insists))
        return;
    /* NCCL fills in an unset variable from its files, and that beats the program's choice. */
    if (!nccl_conf_find(change->environment, name, &filed)) {
        if (users)
            overrule(change, name, "");
    } else if (users || !switch_is_on(name, filed.value)) {
        settle_conflict(change, name, "1");
    } else {
        note(change, &change->decided, name);
    }
}

static bool switches_agree(const char *name, const char *users, const char *ours)
{
    if (switch_is_off(ours))
        return switch_is_off(users);
    return switch_is_on(name, users);
}

static void put_switch(struct change *change, const char *name, const char *value)
{
    const struct environment *environment = change->environment;

    if (change->streams &&
        comma_list_contains(environment_get(environment, LEFT_TO_PROGRAM), name)) {
        leave_to_program(change, name);
        return;
    }
    const char *users = environment_get(environment, name);
    if (!users) {
        put(change, name, value);
        return;
    }
    if (switches_agree(name, users, value))
        return;
    if (change->streams || !switch_is_off(value))
        settle_conflict(change, name, value);
    else if (change->has_trees)
        overrule(change, name, value); /* it would take a type of tree that was not granted */
    else
        put(change, name, value); /* the verdict's own line says that SHARP is off */
}

/* Both lists are NAME=VALUE,NAME=VALUE. The site's replaces or adds to the built-in one. */
static void put_switches(struct change *change, const char *built_in, const char *sites)
{
    struct strlist items = {0}, names = {0};

    strlist_split(&items, or_empty(sites), ", \t");
    strlist_split(&items, built_in, ",");
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i];
        const char *name = strsep(&value, "=");
        if (value && !strlist_contains(&names, name))
            put_switch(change, name, value);
        strlist_add(&names, name);
    }
    strlist_free(&items);
    strlist_free(&names);
}

/*
 * Whether a value of NCCL_ALGO leaves an all-reduce an algorithm that uses SHARP. It has entries
 * "[COLLECTIVE:][^]NAME,NAME" with ';' between, and the last one that applies counts.
 */
static bool algorithms_allow_sharp(const char *value)
{
    struct strlist entries = {0};
    bool is_allowed = true;

    strlist_split(&entries, value, ";");
    for (size_t i = 0; i < entries.count; i++) {
        const char *list = entries.items[i];
        if (!strncasecmp(list, "allreduce:", strlen("allreduce:")))
            list += strlen("allreduce:");
        if (strchr(list, ':'))
            continue;
        if (*list == '^')
            is_allowed = !comma_list_contains(list + 1, "collnetdirect") ||
                         !comma_list_contains(list + 1, "collnetchain") ||
                         !comma_list_contains(list + 1, "nvls");
        else
            is_allowed = strcasestr(list, "collnet") || comma_list_contains(list, "nvls");
    }
    strlist_free(&entries);
    return is_allowed;
}

static bool is_left_to_file(const struct change *change, const char *name,
                            struct nccl_setting *filed)
{
    return !environment_get(change->environment, name) &&
           nccl_conf_find(change->environment, name, filed);
}

/* NCCL's other ways to do without its SHARP plugin, or to never choose it. */
static void check_nccl_settings(struct change *change)
{
    static const struct {
        const char *name, *value;
    } defeating[] = {{"NCCL_NET_PLUGIN", "none"},
                     {"NCCL_NET", "Socket"},
                     {"NCCL_IB_DISABLE", "1"},
                     {"NCCL_SHARP_DISABLE", "1"}};

    for (size_t i = 0; i < COUNT_OF(defeating); i++) {
        const char *users = environment_get(change->environment, defeating[i].name);
        if (users && !strcasecmp(users, defeating[i].value))
            settle_conflict(change, defeating[i].name, "");
    }
    const char *algorithms = environment_get(change->environment, "NCCL_ALGO");
    if (algorithms && !algorithms_allow_sharp(algorithms))
        settle_conflict(change, "NCCL_ALGO", "");

    /* A file's value cannot be unset from the environment, so all that we can do is to say so. */
    struct nccl_setting filed;
    for (size_t i = 0; i < COUNT_OF(defeating); i++)
        if (is_left_to_file(change, defeating[i].name, &filed) &&
            !strcasecmp(filed.value, defeating[i].value))
            note(change, &change->standing, defeating[i].name);
    if (is_left_to_file(change, "NCCL_ALGO", &filed) && !algorithms_allow_sharp(filed.value))
        note(change, &change->standing, "NCCL_ALGO");
}

/* Whether a value of NCCL_IB_HCA selects the port, which is written NAME:NUMBER. */
static bool nccl_selects(const char *list, const char *port)
{
    size_t name_length = strcspn(port, ":");
    long number = strtol(port + name_length + 1, NULL, 10);
    struct strlist items = {0};

    bool is_inverted = *list == '^';
    if (is_inverted)
        list++;
    /* Without '=', an item selects every adapter whose name starts with it. */
    bool is_exact = *list == '=';
    if (is_exact)
        list++;
    strlist_split(&items, list, ", ");
    bool is_listed = items.count == 0;
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        size_t length = strcspn(item, ":");
        if (strncmp(item, port, length) || (is_exact && length != name_length))
            continue;
        bool names_no_port = !item[length] || !item[length + 1] || item[length + 1] == ':';
        if (names_no_port || strtol(item + length + 1, NULL, 10) == number)
            is_listed = true;
    }
    strlist_free(&items);
    return is_listed != is_inverted;
}

/* Whether a list of adapters names only granted ports. A name without a number means port 1. */
static bool names_only_granted(const char *list, const char *granted)
{
    struct strlist names = {0};
    char port[64];

    if (*list == '=')
        list++;
    strlist_split(&names, list, ", ");
    bool is_within = names.count > 0;
    for (size_t i = 0; i < names.count; i++) {
        if (strchr(names.items[i], ':'))
            snprintf(port, sizeof port, "%s", names.items[i]);
        else
            snprintf(port, sizeof port, "%s:1", names.items[i]);
        if (!comma_list_contains(granted, port))
            is_within = false;
    }
    strlist_free(&names);
    return is_within;
}

/* Writes, as an exact NCCL_IB_HCA, the granted ports that the user's list selects. NULL selects
 * all. */
static void choose_ports(const char *granted, const char *users, struct buffer *chosen)
{
    struct strlist ports = {0};
    char separator = '=';

    strlist_split(&ports, granted, ",");
    for (size_t i = 0; i < ports.count; i++) {
        if (users && !nccl_selects(users, ports.items[i]))
            continue;
        buffer_printf(chosen, "%c%s", separator, ports.items[i]);
        separator = ',';
    }
    strlist_free(&ports);
}

/* Whether the user's list selects a granted port on every host, where the hosts' ports differ. */
static bool serves_every_host(const struct verdict *verdict, const char *users)
{
    struct strlist entries = {0};
    bool serves = true;

    strlist_split(&entries, verdict->host_hcas, ";");
    for (size_t i = 0; i < entries.count && serves; i++) {
        struct buffer chosen = {0};
        char *ports = strchr(entries.items[i], '=');
        if (!ports)
            continue;
        replace_all(ports, '+', ',');
        choose_ports(ports + 1, users, &chosen);
        serves = chosen.length > 0;
        buffer_free(&chosen);
    }
    strlist_free(&entries);
    return serves;
}

static bool has_every_port(const struct verdict *verdict)
{
    return verdict->rails >= verdict->host_rails && !verdict->has_other_ports;
}

/*
 * NCCL opens SHARP on every adapter that it uses or on none, so it must use only granted ones.
 * Returns false if the user's own list has none of them, and stands.
 */
static bool confine_nccl(struct change *change)
{
    const struct verdict *verdict = change->verdict;
    struct nccl_setting filed;
    bool is_filed = is_left_to_file(change, "NCCL_IB_HCA", &filed);
    const char *users = environment_get(change->environment, "NCCL_IB_HCA");
    bool has_all_rails = verdict->rails >= verdict->host_rails;
    struct buffer chosen = {0};

    if (is_filed)
        users = filed.value;
    if (!*verdict->hcas || (!users && has_every_port(verdict)))
        return true;
    /* All hosts have this variable, so all must do without SHARP. Their files may differ. */
    if (users && !is_filed && !change->insists && !serves_every_host(verdict, users)) {
        note(change, &change->standing, "NCCL_IB_HCA");
        return false;
    }
    bool is_within = users && names_only_granted(users, verdict->hcas);
    choose_ports(verdict->hcas, users, &chosen);
    bool has_choice = chosen.length > 0;
    if (!has_choice) {
        buffer_printf(&chosen, "=%s", verdict->hcas);
        settle_conflict(change, "NCCL_IB_HCA", buffer_text(&chosen));
    } else if (users && !is_filed && !is_within && !has_all_rails) {
        overrule(change, "NCCL_IB_HCA", buffer_text(&chosen));
    } else if (!is_within || !has_every_port(verdict)) {
        /* Even a granted name is made exact, since to NCCL mlx5_1 also means mlx5_10. */
        put(change, "NCCL_IB_HCA", buffer_text(&chosen));
    }
    buffer_free(&chosen);
    return has_choice || change->insists;
}

static void confine_list(struct change *change, const char *name, const char *ports)
{
    const char *users = environment_get(change->environment, name);

    if (!users)
        put(change, name, ports);
    else if (!names_only_granted(users, change->verdict->hcas))
        overrule(change, name, ports);
}

static void confine_mpi(struct change *change)
{
    const struct verdict *verdict = change->verdict;
    char first[64];

    if (has_every_port(verdict) || !*verdict->hcas)
        return;
    confine_list(change, "UCC_TL_SHARP_DEVICES", verdict->hcas);
    const char *hcoll = environment_get(change->environment, "HCOLL_ENABLE_SHARP");
    snprintf(first, sizeof first, "%.*s", (int)strcspn(verdict->hcas, ","), verdict->hcas);
    if (hcoll && !switch_is_off(hcoll))
        confine_list(change, "HCOLL_MAIN_IB", first);
}

static void switch_libraries(struct change *change, const struct site *site)
{
    const struct verdict *verdict = change->verdict;

    change->has_trees = verdict->status == VERDICT_GRANTED && !verdict->is_spare;
    change->streams = change->has_trees && !strcmp(verdict->type, "sat");
    if (change->streams && !confine_nccl(change))
        change->streams = change->has_trees = false;
    /* Ranks on RoCE could not join those that are confined to the rails. */
    if (verdict->is_spare && !strcmp(verdict->type, "sat"))
        confine_nccl(change);
    if (!change->has_trees) {
        put_switches(change, NCCL_OFF MPI_OFF, site->env_denied);
        return;
    }
    /* An adapter carries one SHARP job, and MPI would take it before NCCL starts. */
    if (!change->streams)
        put_switches(change, NCCL_OFF MPI_LOW_LATENCY, site->env_llt);
    else if (verdict->is_for_any_type)
        put_switches(change, NCCL_ON MPI_STREAMING, site->env_sat);
    else
        put_switches(change, NCCL_ON MPI_OFF, site->env_sat);
    if (change->streams)
        check_nccl_settings(change);
    if (change->streams && verdict->ignores_nvlink)
        put_if_unset(change, "NCCL_MNNVL_ENABLE", "0");
    confine_mpi(change);
}

/* How the SHARP library on this node is to reach its manager. */
static void put_manager_access(struct change *change, const struct site *site)
{
    bool is_restricted = rdma_node_has_device() && !rdma_node_allows_privileged_qkey();
    bool uses_user_qkey = is_restricted;
    int source = RECORD_FROM_EITHER;
    char text[16];

    if (site->user_qkey != USER_QKEY_AUTO)
        uses_user_qkey = site->user_qkey == USER_QKEY_YES;
    /* Only our own daemon is known to serve its record; NVIDIA's may lack rdma_sr_enable. */
    if (site->sr_query_source != SR_SOURCE_AUTO)
        source = site->sr_query_source - 1;
    else if (is_restricted && !strcmp(change->verdict->driver, "soft"))
        source = RECORD_FROM_DAEMON;
    put_if_unset(change, "SHARP_AM_ADDRESS", site_client(site, NULL).address);
    put_if_unset(change, "SHARP_USE_USER_QKEY", uses_user_qkey ? "TRUE" : "FALSE");
    snprintf(text, sizeof text, "%d", source);
    put_if_unset(change, "SHARP_SR_QUERY_SOURCE", text);
}

static void put_verdict(const struct environment *environment, const struct verdict *verdict)
{
    char text[sizeof verdict->reason + sizeof verdict->message + 2];

    if (verdict_needs_no_trees(verdict))
        set(environment, "SHARP_GRANT", verdict->reason);
    else
        set(environment, "SHARP_GRANT", verdict_status_word(verdict->status));
    if (verdict->status != VERDICT_GRANTED) {
        snprintf(text, sizeof text, "%s: %s", verdict->reason, verdict->message);
        set(environment, "SHARP_GRANT_REASON", text);
        return;
    }
    set(environment, "SHARP_GRANT_ID", verdict->grant);
    set(environment, "SHARP_GRANT_TYPE", verdict->type);
    if (!verdict->is_spare)
        set(environment, "SHARP_GRANT_HCAS", verdict->hcas);
    set(environment, "SHARP_GRANT_KEY", verdict->key);
    snprintf(text, sizeof text, "%" PRId64, verdict->group);
    if (verdict->has_group)
        set(environment, "SHARP_GRANT_GROUP", text);
}

/* NCCL 2.30 aborts if some ranks see more adapters, as those of a spare or other component may. */
static void allow_unequal_adapters(struct change *change)
{
    put_if_unset(change, "NCCL_IGNORE_COLLNET_MISMATCH", "1");
}

void environment_apply_to_bystander(const struct environment *environment)
{
    struct change change = {.environment = environment};

    allow_unequal_adapters(&change);
    set(environment, MARKS, buffer_text(&change.marks));
    buffer_free(&change.marks);
}

void environment_apply(const struct environment *environment, const struct site *site,
                       const struct words *words, const struct verdict *verdict,
                       struct buffer *notice)
{
    struct verdict own = *verdict;
    struct change change = {
        .environment = environment, .verdict = &own, .insists = words_insist(words)};

    if (verdict->status == VERDICT_NONE)
        return;
    /* In an outage, a node may have only the whole job's verdict. */
    verdict_narrow_to_host(&own, getenv("SLURMD_NODENAME"));
    if (verdict->status != VERDICT_OFF) {
        put_verdict(environment, &own);
        put_manager_access(&change, site);
    }
    switch_libraries(&change, site);
    allow_unequal_adapters(&change);
    set(environment, MARKS, buffer_text(&change.marks));
    if (change.overruled.length)
        buffer_printf(notice, "the grant overrules your %s", buffer_text(&change.overruled));
    if (change.standing.length) {
        add_separator(notice, "; ");
        buffer_printf(notice, "your own %s stands, and may keep the job off its trees",
                      buffer_text(&change.standing));
    }
    if (change.decided.length) {
        add_separator(notice, "; ");
        buffer_printf(notice, "%s defeats " LEFT_TO_PROGRAM ", so the program cannot choose",
                      buffer_text(&change.decided));
    }
    buffer_free(&change.decided);
    buffer_free(&change.overruled);
    buffer_free(&change.standing);
    buffer_free(&change.marks);
}

void environment_switch_off(const struct environment *environment, const struct site *site)
{
    const struct verdict off = {.status = VERDICT_OFF};
    struct buffer notice = {0};

    environment_clear(environment);
    environment_apply(environment, site, &(struct words){.need = NEED_OFF}, &off, &notice);
    buffer_free(&notice);
}
