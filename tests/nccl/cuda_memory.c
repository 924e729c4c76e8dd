/* CUDA's calls for memory. Each block is a memfd, so that another rank can map it. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/nccl/cuda.h"
#include "tests/nccl/node.h"

enum {
    MAX_BLOCKS = 16384,
    PAGE = 4096,
    GRANULARITY = 2 << 20
};

struct block {
    char *start; /* NULL if the entry is free */
    size_t size;
    int fd;
};

/* What one process gives another. It fills CUDA's 64 bytes, since it is passed by value. */
struct shared_block {
    int pid, fd;
    size_t size;
    char unused[48];
};

static struct block blocks[MAX_BLOCKS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct block *find_block(const char *address)
{
    struct block *found = NULL;

    pthread_mutex_lock(&lock);
    for (struct block *block = blocks; !found && block < blocks + MAX_BLOCKS; block++)
        if (block->start && address >= block->start && address < block->start + block->size)
            found = block;
    pthread_mutex_unlock(&lock);
    return found;
}

/* Maps the file at *address, or anywhere if that is NULL. The block owns the descriptor. */
static int map_block(void **address, size_t size, int fd)
{
    int flags = MAP_SHARED, status = CUDA_NO_MEMORY;

    if (*address)
        flags |= MAP_FIXED;
    *address = mmap(*address, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (*address == MAP_FAILED)
        return CUDA_NO_MEMORY;
    pthread_mutex_lock(&lock);
    for (struct block *block = blocks; status && block < blocks + MAX_BLOCKS; block++) {
        if (block->start)
            continue;
        *block = (struct block){.start = *address, .size = size, .fd = fd};
        status = CUDA_OK;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static int new_file(size_t size)
{
    int fd = memfd_create("gpu", MFD_CLOEXEC);

    if (fd >= 0 && ftruncate(fd, (off_t)size)) {
        close(fd);
        return -1;
    }
    return fd;
}

static int open_shared_file(const struct shared_block *shared)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", shared->pid, shared->fd);
    return open(path, O_RDWR | O_CLOEXEC);
}

static int allocate(void **address, size_t size)
{
    *address = NULL;
    if (!size)
        return CUDA_OK;
    return map_block(address, size, new_file(size));
}
EXPORT_AS(allocate, cudaMalloc);
EXPORT_AS(allocate, cudaHostAlloc);
EXPORT_AS(allocate, cudaMallocHost);
EXPORT_AS(allocate, cudaMallocAsync);
EXPORT_AS(allocate, cudaMallocFromPoolAsync);

static int release(void *address)
{
    struct block *block = find_block(address);

    if (!block)
        return CUDA_OK;
    pthread_mutex_lock(&lock);
    munmap(block->start, block->size);
    close(block->fd);
    block->start = NULL;
    pthread_mutex_unlock(&lock);
    return CUDA_OK;
}
EXPORT_AS(release, cudaFree);
EXPORT_AS(release, cudaFreeHost);
EXPORT_AS(release, cudaFreeAsync);
EXPORT_AS(release, cudaIpcCloseMemHandle);
EXPORT_AS(release, cuMemUnmap);

/* NCCL clears gigabytes that it never uses. Holes in the file are zeros that take no memory. */
static int fill(char *address, int byte, size_t size)
{
    size_t hole = size / PAGE * PAGE;

    if (byte || !find_block(address) || madvise(address, hole, MADV_REMOVE))
        hole = 0;
    memset(address + hole, byte, size - hole);
    return CUDA_OK;
}
EXPORT_AS(fill, cudaMemset);
EXPORT_AS(fill, cudaMemsetAsync);

static int copy(void *to, const void *from, size_t size)
{
    memmove(to, from, size);
    return CUDA_OK;
}
EXPORT_AS(copy, cudaMemcpy);
EXPORT_AS(copy, cudaMemcpyAsync);

static int share(struct shared_block *shared, void *address)
{
    const struct block *block = find_block(address);

    if (!block)
        return CUDA_INVALID;
    *shared = (struct shared_block){.pid = getpid(), .fd = block->fd, .size = block->size};
    return CUDA_OK;
}
EXPORT_AS(share, cudaIpcGetMemHandle);

static int map_shared(void **address, struct shared_block shared)
{
    *address = NULL;
    return map_block(address, shared.size, open_shared_file(&shared));
}
EXPORT_AS(map_shared, cudaIpcOpenMemHandle);

static int get_range(char **start, size_t *size, void *address)
{
    const struct block *block = find_block(address);

    if (!block)
        return CUDA_INVALID;
    if (start)
        *start = block->start;
    if (size)
        *size = block->size;
    return CUDA_OK;
}
EXPORT_AS(get_range, cuMemGetAddressRange);

static int describe_pointer(struct cuda_pointer *pointer, void *address)
{
    *pointer = (struct cuda_pointer){.device = cuda_current_gpu, .on_device = address};
    if (find_block(address))
        pointer->type = CUDA_MEMORY_OF_DEVICE;
    return CUDA_OK;
}
EXPORT_AS(describe_pointer, cudaPointerGetAttributes);

/* In the driver's calls for virtual memory, a handle is a descriptor. */
static int give_handle(int64_t *handle, int fd)
{
    if (fd < 0)
        return CUDA_INVALID;
    *handle = fd;
    return CUDA_OK;
}

static int create_handle(int64_t *handle, size_t size)
{
    return give_handle(handle, new_file(size));
}
EXPORT_AS(create_handle, cuMemCreate);

static int create_multicast(int64_t *handle, const struct cuda_multicast *multicast)
{
    return create_handle(handle, multicast->size);
}
EXPORT_AS(create_multicast, cuMulticastCreate);

static int get_granularity(size_t *size)
{
    *size = GRANULARITY;
    return CUDA_OK;
}
EXPORT_AS(get_granularity, cuMemGetAllocationGranularity);
EXPORT_AS(get_granularity, cuMulticastGetGranularity);

static int reserve_addresses(void **address, size_t size)
{
    *address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*address == MAP_FAILED)
        return CUDA_NO_MEMORY;
    return CUDA_OK;
}
EXPORT_AS(reserve_addresses, cuMemAddressReserve);

static int map_handle(void *address, size_t size, size_t offset, int64_t handle)
{
    (void)offset;
    return map_block(&address, size, dup((int)handle));
}
EXPORT_AS(map_handle, cuMemMap);

static int export_handle(void *exported, int64_t handle, int type)
{
    int fd = dup((int)handle);

    if (fd < 0)
        return CUDA_INVALID;
    if (type == CUDA_HANDLE_OF_FABRIC)
        *(struct shared_block *)exported = (struct shared_block){.pid = getpid(), .fd = fd};
    else
        *(int *)exported = fd;
    return CUDA_OK;
}
EXPORT_AS(export_handle, cuMemExportToShareableHandle);

static int import_handle(int64_t *handle, void *exported, int type)
{
    if (type == CUDA_HANDLE_OF_FABRIC)
        return give_handle(handle, open_shared_file(exported));
    return give_handle(handle, dup((int)(intptr_t)exported));
}
EXPORT_AS(import_handle, cuMemImportFromShareableHandle);

static int find_handle(int64_t *handle, void *address)
{
    const struct block *block = find_block(address);

    if (!block)
        return CUDA_INVALID;
    return give_handle(handle, block->fd);
}
EXPORT_AS(find_handle, cuMemRetainAllocationHandle);
