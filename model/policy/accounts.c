#include "model/policy/accounts.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/wire/protocol.h"

/*
 * Returns accounts[table][name], or NULL. It converts `name` to lower case in place, because
 * slurmdbd stores names that way however a job spelled them.
 */
static json_object *member_named(json_object *accounts, const char *table, char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return json_object_object_get(json_get(accounts, table, json_type_object), name);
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

int64_t association_max_jobs(json_object *accounts, const char *account, const char *user,
                             const char *partition)
{
    char key[3 * (PROTOCOL_MAX_NAME + 1)];

    if (!user)
        snprintf(key, sizeof key, "%s", account);
    else if (!partition)
        snprintf(key, sizeof key, "%s/%s", account, user);
    else
        snprintf(key, sizeof key, "%s/%s/%s", account, user, partition);

    json_object *limit = member_named(accounts, "limits", key);
    if (!limit)
        return -1;
    return json_object_get_int64(limit);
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

int accounts_check(json_object *accounts, struct error *error)
{
    json_object *parents = json_get(accounts, "parents", json_type_object);

    if (check_table(accounts, "parents", json_type_string, error) < 0 ||
        check_table(accounts, "limits", json_type_int, error) < 0 ||
        check_table(accounts, "qos", json_type_object, error) < 0)
        return -1;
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

static bool array_has(json_object *names, const char *name)
{
    for (size_t i = 0; i < json_length(names); i++) {
        const char *text = json_as_text(json_object_array_get_idx(names, i));
        if (text && !strcasecmp(text, name))
            return true;
    }
    return false;
}

/* The member of a cluster's accounts that lists each kind of name. */
static const char *const list_keys[] = {
    [NAME_OF_ACCOUNT] = "parents",
    [NAME_OF_USER] = "users",
    [NAME_OF_PARTITION] = "partitions",
};

static bool cluster_has_name(json_object *accounts, enum scheduler_name kind, const char *name)
{
    char account[PROTOCOL_MAX_NAME + 1];

    /* Users and partitions are listed in arrays, but accounts are the keys of an object. */
    if (kind != NAME_OF_ACCOUNT)
        return array_has(json_object_object_get(accounts, list_keys[kind]), name);
    snprintf(account, sizeof account, "%s", name);
    return member_named(accounts, list_keys[kind], account) != NULL;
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
