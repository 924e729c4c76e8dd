#include "common/wire/believe.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "common/number.h"
#include "common/strlist.h"
#include "common/wire/slurm_facts.h"

static bool is_user(uid_t uid, const char *name)
{
    struct passwd entry, *found = NULL;
    char space[4096];
    int64_t number;

    if (number_parse(name, 0, UINT32_MAX - 1, &number))
        return uid == number;
    getpwnam_r(name, &entry, space, sizeof space, &found);
    return found && found->pw_uid == uid;
}

static bool is_among(uid_t uid, const char *users)
{
    struct strlist names = {0};
    bool is_found = false;

    strlist_split(&names, users, ", \t");
    for (size_t i = 0; i < names.count && !is_found; i++)
        is_found = is_user(uid, names.items[i]);
    strlist_free(&names);
    return is_found;
}

/* The uid may be an impostor's, so the advice is to check it first. */
static int refuse(uid_t uid, const char *am_user, struct error *error)
{
    char users[256];

    if (am_user)
        snprintf(users, sizeof users, "%.200s,%u", am_user, uid);
    else
        snprintf(users, sizeof users, "%u", uid);
    return fail(error,
                "what answers is uid %u, which is not root, SlurmUser or am_user; if sharp_am does "
                "run as that uid, put \"am_user %s\" in sharp_slurm.conf (configless: am_user=%s "
                "on our line in plugstack.conf)",
                uid, users, users);
}

int believe_uid(uid_t uid, const char *am_user, const char *slurm_conf, struct error *error)
{
    struct slurm_facts facts;

    /* The real uid, since slurmstepd at times takes the job's as its effective one. */
    if (uid == 0 || uid == getuid())
        return 0;
    if (am_user && is_among(uid, am_user))
        return 0;
    /* On the daemon's host this uid may be another service's, so am_user takes its place. */
    if (!am_user && is_user(uid, PACKAGE_NAME))
        return 0;
    slurm_facts_read(slurm_conf, &facts);
    if (*facts.slurm_user && is_user(uid, facts.slurm_user))
        return 0;
    return refuse(uid, am_user, error);
}
