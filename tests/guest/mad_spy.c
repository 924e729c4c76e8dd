/* Preloaded before ibsim's library: appends a line to $MAD_SPY_FILE for each MAD that is sent. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_SIMULATED_FD = 1024,
    MAD_BYTES = 256,
    AT_SERVICE_NAME = 104,
};

static void record(const unsigned char *mad)
{
    const char *path = getenv("MAD_SPY_FILE");
    FILE *out = path ? fopen(path, "ae") : NULL;

    if (!out)
        return;
    fprintf(out, "class=%02x method=%02x attribute=%02x%02x", mad[1], mad[3], mad[16], mad[17]);
    if (mad[1] == 0x03)
        fprintf(out, " name=%.64s", (const char *)mad + AT_SERVICE_NAME);
    fputc('\n', out);
    fclose(out);
}

__attribute__((visibility("default"))) ssize_t write(int fd, const void *bytes, size_t count)
{
    void *symbol = dlsym(RTLD_NEXT, "write");
    ssize_t (*next)(int, const void *, size_t);

    memcpy(&next, &symbol, sizeof next);
    if (fd >= FIRST_SIMULATED_FD && count >= MAD_BYTES)
        record((const unsigned char *)bytes + count - MAD_BYTES);
    return next(fd, bytes, count);
}
