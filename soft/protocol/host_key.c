#include "soft/protocol/host_key.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "soft/protocol/datagram.h"

int key_make_random(uint64_t *key, struct error *error)
{
    uint64_t random = 0;

    while (!random)
        if (getrandom(&random, sizeof random, 0) != sizeof random)
            return fail(error, "cannot make a key: %s", strerror(errno));
    *key = random;
    return 0;
}

int host_key_read(uint64_t *key, struct error *error)
{
    int fd = open(HOST_KEY_FILE, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    char text[32] = "";

    if (fd < 0)
        return fail(error, "cannot read " HOST_KEY_FILE ": %s", strerror(errno));
    bool is_private = fstat(fd, &status) == 0 && !(status.st_mode & (S_IRWXG | S_IRWXO));
    ssize_t count = read(fd, text, sizeof text - 1);
    close(fd);
    if (!is_private)
        return fail(error, HOST_KEY_FILE " is open to other users; remove it");
    text[strcspn(text, "\n")] = '\0';
    if (count <= 0 || !am_key_value(text))
        return fail(error, HOST_KEY_FILE " holds no key; remove it");
    *key = am_key_value(text);
    return 0;
}

/* The file gets its name only once it is whole, and never replaces another. */
static int make_file(struct error *error)
{
    char draft[] = HOST_KEY_FILE ".XXXXXX";
    uint64_t key = 0;
    int result = 0;

    if (key_make_random(&key, error) < 0)
        return -1;
    if (mkdir(HOST_KEY_DIRECTORY, 0700) < 0 && errno != EEXIST)
        return fail(error, "cannot make " HOST_KEY_DIRECTORY ": %s", strerror(errno));
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail(error, "cannot write in " HOST_KEY_DIRECTORY ": %s", strerror(errno));
    if (dprintf(fd, "0x%016" PRIx64 "\n", key) < 0 ||
        (link(draft, HOST_KEY_FILE) < 0 && errno != EEXIST))
        result = fail(error, "cannot write " HOST_KEY_FILE ": %s", strerror(errno));
    close(fd);
    unlink(draft);
    return result;
}

int host_key_read_or_make(uint64_t *key, struct error *error)
{
    if (access(HOST_KEY_FILE, F_OK) < 0 && make_file(error) < 0)
        return -1;
    return host_key_read(key, error);
}
