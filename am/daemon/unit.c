#include "am/daemon/unit.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int unit_become_user(struct error *error)
{
    if (geteuid() != 0)
        return 0;
    /* The unit's own check, before a reload, already has the user that the site has given it. */
    if (getenv("MAINPID"))
        return 0;
    const struct passwd *user = getpwnam(UNIT_USER);
    if (!user)
        return 0;
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    if (initgroups(UNIT_USER, gid) < 0 || setgid(gid) < 0 || setuid(uid) < 0)
        return fail(error, "cannot become the user " UNIT_USER ": %s", strerror(errno));
    return 1;
}

bool unit_will_create(const char *path)
{
    /* Its StateDirectory and LogsDirectory. */
    static const char *const directories[] = {"/var/lib/slurm-sharp", "/var/log/slurm-sharp"};

    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        size_t length = strlen(directories[i]);
        if (strncmp(path, directories[i], length))
            continue;
        const char *rest = path + length;
        bool is_inside = *rest == '/' && !strchr(rest + 1, '/');
        if (!*rest || is_inside)
            return access(directories[i], F_OK) < 0 && errno == ENOENT;
    }
    return false;
}
