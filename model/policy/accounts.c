#include "model/policy/accounts.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/wire/protocol.h"

/* slurmdbd stores names in lower case, however a job spelled them. Returns its argument. */
static char *to_lower_case(char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

/* Returns accounts[table][name], or NULL. It converts `name` to lower case in place. */
static json_object *member_named(json_object *accounts, const char *table, char *name)
{
    return json_object_object_get(json_get(accounts, table, json_type_object), to_lower_case(name));
}

const char *account_parent(json_object *accounts, const char *account)
{
    char name[PROTOCOL_MAX_NAME + 1];

    if (!accounts)
        return NULL;
    snprintf(name, sizeof name, "%s", account);

    const char *parent = json_as_text(member_named(accounts, "parents", name));
    if (!parent || !*parent)
        return NULL;
    return parent;
}

bool account_is_under(json_object *accounts, const char *account, const char *ancestor)
{
    for (const char *name = account; name; name = account_parent(accounts, name)) {
        if (strcasecmp(name, ancestor) == 0)
            return true;
    }
    return false;
}

/* Returns the association's entry in a table of limits, or -1. */
static int64_t association_entry(json_object *accounts, const char *table, const char *account,
                                 const char *user, const char *partition)
{
    char key[3 * (PROTOCOL_MAX_NAME + 1)];

    if (!user)
        snprintf(key, sizeof key, "%s", account);
    else if (!partition)
        snprintf(key, sizeof key, "%s/%s", account, user);
    else
        snprintf(key, sizeof key, "%s/%s/%s", account, user, partition);

    json_object *limit = member_named(accounts, table, key);
    if (!limit)
        return -1;
    return json_object_get_int64(limit);
}

int64_t association_max_jobs(json_object *accounts, const char *account, const char *user,
                             const char *partition)
{
    return association_entry(accounts, "limits", account, user, partition);
}

int64_t association_max_per_job(json_object *accounts, const char *account, const char *user,
                                const char *partition)
{
    int64_t limit = association_entry(accounts, "per_job", account, user, partition);

    if (limit < 0)
        limit = association_entry(accounts, "per_job", account, user, NULL);
    if (limit < 0)
        limit = association_entry(accounts, "per_job", account, NULL, NULL);
    return limit;
}

/* Checks that accounts[key], if present, is an object of values of one type, none negative. */
static int check_table(json_object *accounts, const char *key, json_type type, struct error *error)
{
    json_object *table = json_object_object_get(accounts, key);

    if (!table)
        return 0;
    if (!json_object_is_type(table, json_type_object))
        return fail(error, "\"%s\" must be an object", key);
    json_object_object_foreach(table, name, value) {
        if (!json_object_is_type(value, type) ||
            (type == json_type_int && json_object_get_int64(value) < 0))
            return fail(error, "\"%s\" has a wrong value for %.100s", key, name);
    }
    return 0;
}

static int check_types(json_object *accounts, struct error *error)
{
    if (check_table(accounts, "parents", json_type_string, error) < 0 ||
        check_table(accounts, "limits", json_type_int, error) < 0 ||
        check_table(accounts, "per_job", json_type_int, error) < 0)
        return -1;
    return check_table(accounts, "qos", json_type_object, error);
}

/* Checks that each account that `part` has leads to a root in `accounts`. */
static int check_ancestors(json_object *accounts, json_object *part, struct error *error)
{
    json_object *parents = json_get(part, "parents", json_type_object);

    if (!parents)
        return 0;
    json_object_object_foreach(parents, name, parent) {
        const char *account = json_as_text(parent);
        unsigned depth = 1;

        while (account) {
            depth++;
            if (depth > ACCOUNTS_MAX_DEPTH)
                return fail(error, "the parents of %.100s form a loop, or are more than %d", name,
                            ACCOUNTS_MAX_DEPTH);
            account = account_parent(accounts, account);
        }
    }
    return 0;
}

int accounts_check(json_object *accounts, struct error *error)
{
    if (check_types(accounts, error) < 0)
        return -1;
    return check_ancestors(accounts, accounts, error);
}

/* The tables that a decision reads. */
static const char *const rule_tables[] = {"parents", "limits", "per_job", "qos"};

/* Returns accounts[key], which it adds if need be, or NULL when out of memory. */
static json_object *find_or_add_table(json_object *accounts, const char *key)
{
    if (!json_object_object_get(accounts, key))
        json_put(accounts, key, json_object_new_object());
    return json_object_object_get(accounts, key);
}

static bool merge_table(json_object *accounts, json_object *part, const char *key)
{
    json_object *members = json_get(part, key, json_type_object);

    if (!members)
        return true;

    json_object *table = find_or_add_table(accounts, key);
    json_object_object_foreach(members, name, value)
        json_put(table, name, json_object_get(value));
    return json_is_whole(table);
}

/* A list of names becomes the keys of a table, so that finding one of 100,000 takes no search. */
static bool merge_names(json_object *accounts, json_object *part, const char *key)
{
    json_object *names = json_get(part, key, json_type_array);
    char name[PROTOCOL_MAX_NAME + 1];

    if (!names)
        return true;

    json_object *table = find_or_add_table(accounts, key);
    for (size_t i = 0; i < json_length(names); i++) {
        json_object *item = json_object_array_get_idx(names, i);

        if (!json_as_text(item))
            continue;
        snprintf(name, sizeof name, "%s", json_as_text(item));
        json_put(table, to_lower_case(name), json_object_get(item));
    }
    return json_is_whole(table);
}

int accounts_merge(json_object *accounts, json_object *part, struct error *error)
{
    if (check_types(part, error) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(rule_tables); i++) {
        if (!merge_table(accounts, part, rule_tables[i]))
            return fail_memory(error);
    }
    if (!merge_names(accounts, part, "users") || !merge_names(accounts, part, "partitions"))
        return fail_memory(error);
    /* A new loop must pass through one of the new accounts. */
    return check_ancestors(accounts, part, error);
}

json_object *accounts_rules(json_object *clusters)
{
    json_object *all = json_object_new_object();

    json_object_object_foreach(clusters, cluster, accounts) {
        json_object *rules = json_object_new_object();

        for (size_t i = 0; i < COUNT_OF(rule_tables); i++) {
            json_object *table = json_object_object_get(accounts, rule_tables[i]);
            if (table)
                json_put(rules, rule_tables[i], json_object_get(table));
        }
        json_put(all, cluster, rules);
    }
    return all;
}

json_object *accounts_of_cluster(json_object *clusters, const char *cluster)
{
    if (!clusters)
        return NULL;
    if (cluster && *cluster)
        return json_object_object_get(clusters, cluster);
    if (json_object_object_length(clusters) != 1)
        return NULL;

    struct json_object_iterator only = json_object_iter_begin(clusters);
    return json_object_iter_peek_value(&only);
}

/* The member of a cluster's accounts that lists each kind of name. */
static const char *const list_keys[] = {
    [NAME_OF_ACCOUNT] = "parents",
    [NAME_OF_USER] = "users",
    [NAME_OF_PARTITION] = "partitions",
};

static bool cluster_has_name(json_object *accounts, enum scheduler_name kind, const char *name)
{
    char key[PROTOCOL_MAX_NAME + 1];

    snprintf(key, sizeof key, "%s", name);
    return member_named(accounts, list_keys[kind], key) != NULL;
}

bool name_is_unknown(json_object *clusters, enum scheduler_name kind, const char *name)
{
    bool has_list = false;

    if (!clusters)
        return false;
    json_object_object_foreach(clusters, cluster, accounts) {
        (void)cluster;
        if (cluster_has_name(accounts, kind, name))
            return false;
        if (json_object_object_get(accounts, list_keys[kind]))
            has_list = true;
    }
    return has_list;
}
