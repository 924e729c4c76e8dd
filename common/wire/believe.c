#include "common/wire/believe.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "common/number.h"
#include "common/textfile.h"
#include "common/wire/slurm_facts.h"

/* What systemd-sysusers and useradd --system choose from. Lower uids have fixed owners. */
enum {
    FIRST_SERVICE_UID = 100,
    LAST_SERVICE_UID = 999,
};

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

/* An older site's people may begin at 500. */
static int64_t first_persons_uid(void)
{
    int64_t first = LAST_SERVICE_UID + 1;
    struct textfile file;

    if (textfile_open(&file, "/etc/login.defs", NULL) < 0)
        return first;
    for (char *line; (line = textfile_next(&file));)
        if (!strncmp(line, "UID_MIN", 7))
            number_parse(text_trim(line + 7), 0, UINT32_MAX, &first);
    textfile_close(&file);
    return first;
}

static bool is_service_account(uid_t uid)
{
    return uid >= FIRST_SERVICE_UID && uid <= LAST_SERVICE_UID && uid < first_persons_uid();
}

int believe_uid(uid_t uid, const char *am_user, const char *slurm_conf, struct error *error)
{
    struct slurm_facts facts;

    /* The real uid, since slurmstepd at times takes the job's as its effective one. */
    if (uid == 0 || uid == getuid())
        return 0;
    if (am_user && is_user(uid, am_user))
        return 0;
    if (!am_user && (is_service_account(uid) || is_user(uid, PACKAGE_NAME)))
        return 0;
    slurm_facts_read(slurm_conf, &facts);
    if (*facts.slurm_user && is_user(uid, facts.slurm_user))
        return 0;
    return fail(error,
                "what answers is uid %u, which is not root, SlurmUser or sharp_am's user (if it is "
                "sharp_am, set am_user in sharp_slurm.conf)",
                uid);
}
