#include "model/policy/accounts.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/wire/protocol.h"

/* The scheduler's database keeps its names in lower case, whatever a job was submitted with. */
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
    return parent && *parent ? parent : NULL;
}

bool account_is_under(json_object *accounts, const char *account, const char *ancestor)
{
    while (account && strcasecmp(account, ancestor))
        account = account_parent(accounts, account);
    return account != NULL;
}

int64_t association_max_jobs(json_object *accounts, const char *account, const char *user,
                             const char *partition)
{
    char name[3 * (PROTOCOL_MAX_NAME + 1)];

    snprintf(name, sizeof name, "%s%s%s%s%s", account, user ? "/" : "", user ? user : "",
             partition ? "/" : "", partition ? partition : "");
    json_object *limit = member_named(accounts, "limits", name);
    return limit ? json_object_get_int64(limit) : -1;
}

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
        for (unsigned depth = 1; account; account = account_parent(accounts, account))
            if (++depth > ACCOUNTS_MAX_DEPTH)
                return fail(error, "the parents of %.100s form a loop, or are more than %d", name,
                            ACCOUNTS_MAX_DEPTH);
    }
    return 0;
}

json_object *accounts_of_cluster(json_object *clusters, const char *cluster)
{
    if (!clusters || (cluster && *cluster))
        return clusters ? json_object_object_get(clusters, cluster) : NULL;
    struct json_object_iterator first = json_object_iter_begin(clusters);
    return json_object_object_length(clusters) == 1 ? json_object_iter_peek_value(&first) : NULL;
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

bool name_is_unknown(json_object *clusters, enum scheduler_name kind, const char *name)
{
    static const char *const keys[] = {"parents", "users", "partitions"};
    char account[PROTOCOL_MAX_NAME + 1];
    bool is_listed = false;

    if (!clusters)
        return false;
    snprintf(account, sizeof account, "%s", name);
    json_object_object_foreach(clusters, cluster, accounts) {
        json_object *names = json_object_object_get(accounts, keys[kind]);
        (void)cluster;
        if (kind == NAME_OF_ACCOUNT ? member_named(accounts, keys[kind], account) != NULL
                                    : array_has(names, name))
            return false;
        is_listed |= names != NULL;
    }
    return is_listed;
}
