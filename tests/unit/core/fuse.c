/* Preloaded: fails the Nth allocation or write of a process, whichever library makes it. */
#include "tests/unit/core/fuse.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *old, size_t size) __asm__("__libc_realloc");
void libc_free(void *block) __asm__("__libc_free");

static struct fuse unlit, *fuse = &unlit;
static uintptr_t json_start, json_end;

static int find_json(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (int i = 0; strstr(library->dlpi_name, "libjson-c") && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            json_start = library->dlpi_addr + segment->p_vaddr;
            json_end = json_start + segment->p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void attach(void)
{
    int fd = open(FUSE_FILE, O_RDWR | O_CLOEXEC);
    void *shared = mmap(NULL, sizeof *fuse, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    dl_iterate_phdr(find_json, NULL);
    if (shared == MAP_FAILED || !json_start)
        abort();
    close(fd);
    fuse = shared;
}

static bool blows(enum fault fault, int problem)
{
    if (fuse->fault != (int)fault)
        return false;
    long left = --fuse->countdown;
    if (left > 0 || (left < 0 && !fuse->persists))
        return false;
    errno = problem;
    return true;
}

static bool refuses_memory(const void *caller)
{
    bool is_json = (uintptr_t)caller >= json_start && (uintptr_t)caller < json_end;

    return blows(is_json ? FAULT_JSON_MEMORY : FAULT_MEMORY, ENOMEM);
}

static void *counted(void *block)
{
    fuse->blocks += block != NULL;
    return block;
}

#define CALLER __builtin_return_address(0)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
    return refuses_memory(CALLER) ? NULL : counted(libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return refuses_memory(CALLER) ? NULL : counted(libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
    if (refuses_memory(CALLER))
        return NULL;
    fuse->blocks -= old != NULL;
    return counted(libc_realloc(old, size));
}

char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = refuses_memory(CALLER) ? NULL : counted(libc_malloc(size));

    return copy ? memcpy(copy, text, size) : NULL;
}

void free(void *block)
{
    fuse->blocks -= block != NULL;
    libc_free(block);
}

/* A disk that fills up takes a part of the write. */
ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset)
{
    bool fails = blows(FAULT_WRITE, ENOSPC);
    ssize_t written = syscall(SYS_pwrite64, fd, bytes, fails ? count / 2 : count, offset);

    return fails ? -1 : written;
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
    return blows(FAULT_WRITE, ENOBUFS) ? -1 : syscall(SYS_writev, fd, parts, count);
}

/* Only the process is ever killed, so a sync that succeeds has nothing to do. */
int fsync(int fd)
{
    (void)fd;
    return blows(FAULT_WRITE, EIO) ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
