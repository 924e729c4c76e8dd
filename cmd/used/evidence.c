#include "cmd/used/evidence.h"

#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"

static struct log_host *find_host(const struct evidence *evidence, const char *name, size_t length)
{
    struct log_host *host;

    HASH_FIND(hh, evidence->hosts, name, length, host);
    return host;
}

static struct log_process *find_process(const struct evidence *evidence, struct log_host *host,
                                        uint64_t pid)
{
    struct log_process_key key;
    struct log_process *process;

    memset(&key, 0, sizeof key);
    key.host = host;
    key.pid = pid;
    HASH_FIND(hh, evidence->processes, &key, sizeof key, process);
    return process;
}

static struct log_host *add_host(struct evidence *evidence, const char *name, size_t length)
{
    struct log_host *host =
        HASH_COUNT(evidence->hosts) < EVIDENCE_MAX_HOSTS ? calloc(1, sizeof *host) : NULL;

    if (host) {
        memcpy(host->name, name, length);
        HASH_ADD(hh, evidence->hosts, name, length, host);
        if (host->hh.tbl)
            return host;
    }
    free(host);
    evidence->incomplete = true;
    return NULL;
}

static struct log_process *add_process(struct evidence *evidence, struct log_host *host,
                                       uint64_t pid)
{
    struct log_process *process = HASH_COUNT(evidence->processes) < EVIDENCE_MAX_PROCESSES
                                      ? calloc(1, sizeof *process)
                                      : NULL;

    if (process) {
        process->key.host = host;
        process->key.pid = pid;
        HASH_ADD(hh, evidence->processes, key, sizeof process->key, process);
        if (process->hh.tbl)
            return process;
    }
    free(process);
    evidence->incomplete = true;
    return NULL;
}

/* Finds the known host at the end of a name such as "Loadinggpu01". */
static struct log_host *host_at_end(const struct evidence *evidence, const char *name,
                                    size_t length, uint64_t pid, bool torn)
{
    for (size_t skip = 1; skip < length; skip++) {
        struct log_host *host = find_host(evidence, name + skip, length - skip);
        if (host && (torn || find_process(evidence, host, pid)))
            return host;
    }
    return NULL;
}

struct log_process *evidence_find_process(struct evidence *evidence, const char *name,
                                          size_t length, uint64_t pid)
{
    uint64_t hash = pid;

    if (length > EVIDENCE_MAX_NAME)
        return NULL;
    for (size_t i = length > 4 ? length - 4 : 0; i < length; i++)
        hash = hash * 11 + 8 * (uint64_t)(unsigned char)name[i];
    struct log_process **recent = &evidence->recent[hash % EVIDENCE_RECENT];
    if (*recent && (*recent)->key.pid == pid && !(*recent)->key.host->name[length] &&
        !memcmp((*recent)->key.host->name, name, length))
        return *recent;
    struct log_host *host = find_host(evidence, name, length);
    return host ? (*recent = find_process(evidence, host, pid)) : NULL;
}

struct log_process *evidence_add_process(struct evidence *evidence, const char *name, size_t length,
                                         uint64_t pid, bool torn)
{
    if (length > EVIDENCE_MAX_NAME) {
        name += length - EVIDENCE_MAX_NAME;
        length = EVIDENCE_MAX_NAME;
        torn = true;
    }
    struct log_host *host = find_host(evidence, name, length);
    if (!host)
        host = host_at_end(evidence, name, length, pid, torn);
    if (!host && !torn)
        host = add_host(evidence, name, length);
    if (!host)
        return NULL;
    struct log_process *process = find_process(evidence, host, pid);
    return process ? process : add_process(evidence, host, pid);
}

void evidence_drop_fragments(struct evidence *evidence)
{
    for (struct log_process *process = evidence->processes; process; process = process->hh.next) {
        for (const char *rest = process->key.host->name + 1; *rest; rest++) {
            struct log_host *host = find_host(evidence, rest, strlen(rest));
            if (!host || !find_process(evidence, host, process->key.pid))
                continue;
            host->is_fragment = true;
            host->signs = 0;
            host->connected = 0;
            host->unproven = 0;
            memset(host->refusals, SIGN_NONE, sizeof host->refusals);
        }
    }
}

void evidence_note(struct evidence *evidence, enum sign sign, struct log_process *process,
                   const char *text, size_t length)
{
    struct sighting *sighting = &evidence->signs[sign];

    if (!sighting->count++) {
        sighting->file = evidence->file;
        while (length && text[length - 1] == ' ')
            length--;
        memcpy(sighting->quote, text, length < EVIDENCE_MAX_QUOTE ? length : EVIDENCE_MAX_QUOTE);
        text_make_printable(sighting->quote);
    }
    if (!process)
        return;
    process->signs |= SIGN_BIT(sign);
    if (process->program)
        process->program->signs |= SIGN_BIT(sign);
    process->key.host->signs |= SIGN_BIT(sign);
}

void evidence_note_size(struct evidence *evidence, uint64_t bytes, bool on_sharp)
{
    struct size_choice *size = evidence->sizes, *end = size + evidence->size_count;

    while (size < end && size->bytes < bytes)
        size++;
    if (size == end || size->bytes != bytes) {
        if (evidence->size_count == EVIDENCE_MAX_SIZES)
            return;
        memmove(size + 1, size, (size_t)(end - size) * sizeof *size);
        *size = (struct size_choice){.bytes = bytes};
        evidence->size_count++;
    }
    if (on_sharp)
        size->sharp++;
    else
        size->other++;
}

uint8_t evidence_adapter(struct evidence *evidence, struct log_host *host, const char *name)
{
    struct strlist *adapters = &host->adapters;
    size_t at = 0;

    while (at < adapters->count && strcmp(adapters->items[at], name) != 0)
        at++;
    if (at == EVIDENCE_MAX_ADAPTERS || (at == adapters->count && strlist_add(adapters, name) < 0)) {
        evidence->incomplete = true;
        return 0;
    }
    return (uint8_t)(at + 1);
}

struct log_communicator *evidence_find_communicator(const struct evidence *evidence,
                                                    struct log_process *process, uint64_t address)
{
    struct log_communicator_key key;
    struct log_communicator *found;

    memset(&key, 0, sizeof key);
    key.process = process;
    key.address = address;
    HASH_FIND(hh, evidence->communicators, &key, sizeof key, found);
    return found;
}

struct log_communicator *evidence_add_communicator(struct evidence *evidence,
                                                   struct log_process *process, uint64_t address,
                                                   uint64_t nodes)
{
    struct log_communicator *communicator = evidence_find_communicator(evidence, process, address);

    if (!communicator) {
        if (HASH_COUNT(evidence->communicators) == EVIDENCE_MAX_COMMUNICATORS ||
            !(communicator = calloc(1, sizeof *communicator)))
            return NULL;
        communicator->key.process = process;
        communicator->key.address = address;
        HASH_ADD(hh, evidence->communicators, key, sizeof communicator->key, communicator);
        if (!communicator->hh.tbl) {
            free(communicator);
            return NULL;
        }
    }
    communicator->nodes = nodes;
    communicator->has_sharp = false;
    return communicator;
}

bool evidence_nccl_before(const struct evidence *evidence, const char *release)
{
    return *evidence->nccl_version && strverscmp(evidence->nccl_version, release) < 0;
}

void evidence_free(struct evidence *evidence)
{
    struct log_communicator *communicator = evidence->communicators;
    struct log_process *process = evidence->processes;
    struct log_program *program = evidence->programs;
    struct log_host *host = evidence->hosts;

    HASH_CLEAR(hh, evidence->programs);
    HASH_CLEAR(hh, evidence->communicators);
    HASH_CLEAR(hh, evidence->processes);
    HASH_CLEAR(hh, evidence->hosts);
    for (void *next; program; program = next) {
        next = program->hh.next;
        free(program);
    }
    for (void *next; communicator; communicator = next) {
        next = communicator->hh.next;
        free(communicator);
    }
    for (void *next; process; process = next) {
        for (struct log_rank *rank = process->ranks; rank; rank = next) {
            next = rank->next;
            free(rank);
        }
        next = process->hh.next;
        free(process);
    }
    for (void *next; host; host = next) {
        next = host->hh.next;
        strlist_free(&host->adapters);
        free(host);
    }
}
