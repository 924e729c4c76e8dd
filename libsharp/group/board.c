/* The memory that the ranks of a host share. Its size depends on their number alone. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libsharp/group/group.h"
#include "soft/protocol/combine.h"

static size_t payloads_at(const struct sharp_group *group)
{
    return sizeof(struct board) + group->info.host_ranks * sizeof(struct seat);
}

int board_map(struct sharp_group *group, int file)
{
    size_t slots = RESULT_SLOTS + (size_t)(group->info.host_ranks + 1) * FRAME_WINDOW;
    size_t bytes = payloads_at(group) + slots * group->info.fragment_bytes;
    int made = file < 0 ? file = memfd_create("slurm-sharp", MFD_CLOEXEC) : -1;
    void *board = file < 0 || (made >= 0 && ftruncate(made, (off_t)bytes) < 0)
                      ? MAP_FAILED
                      : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    if (board == MAP_FAILED) {
        int problem = errno;
        if (made >= 0)
            close(made);
        errno = problem;
        return -1;
    }
    group->board = board;
    group->board_bytes = bytes;
    return file;
}

static unsigned char *slot(const struct sharp_group *group, size_t index)
{
    return (unsigned char *)group->board + payloads_at(group) + index * group->info.fragment_bytes;
}

unsigned char *board_result(const struct sharp_group *group, uint64_t fragment)
{
    return slot(group, fragment % RESULT_SLOTS);
}

unsigned char *board_offer(const struct sharp_group *group, unsigned seat, uint64_t fragment)
{
    return slot(group, RESULT_SLOTS + seat * FRAME_WINDOW + fragment % FRAME_WINDOW);
}

void board_ring(struct sharp_group *group)
{
    for (struct mate *mate = group->mates; mate < group->mates + group->mate_count; mate++) {
        atomic_bool *asleep = &group->board->seats[mate->seat].asleep;
        if (mate->fd >= 0 && *asleep && atomic_exchange(asleep, false))
            send(mate->fd, "", 1, MSG_NOSIGNAL);
    }
}

void board_hear(struct mate *mate)
{
    char ring;
    ssize_t got = recv(mate->fd, &ring, 1, 0);

    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        close(mate->fd);
        mate->fd = -1;
    }
}

bool board_gather(struct sharp_group *group, uint64_t fragment, struct frame *frame,
                  const void **payload)
{
    const struct seat *seats = group->board->seats;
    unsigned count = group->info.host_ranks, place = fragment % FRAME_WINDOW;

    for (unsigned i = 0; i < count; i++)
        if (seats[i].posted <= fragment)
            return false;
    *frame = seats[group->seat].offers[place];
    *payload = group->offered[place];
    if (count == 1)
        return true;
    unsigned char *total = board_offer(group, count, fragment);
    frame->flags = DATA_ABSENT;
    frame->length = 0;
    for (unsigned i = 0; i < count; i++) {
        const void *more = i == group->seat ? *payload : board_offer(group, i, fragment);
        if (!frame_combine(frame, total, &seats[i].offers[place], more)) {
            group_fail(group, SHARP_ERR_MISMATCH, FRAMES_DISAGREE);
            return false;
        }
    }
    *payload = total;
    return true;
}

/* What a rank has posted, or a leader completed, is good even after it has gone. */
void board_check_mates(struct sharp_group *group)
{
    const struct board *board = group->board;

    for (struct mate *mate = group->mates; mate < group->mates + group->mate_count; mate++) {
        if (mate->fd >= 0 || group->delivered < board->completed ||
            (group->leads && board->seats[mate->seat].posted > board->completed))
            continue;
        if (board->status != SHARP_OK)
            group_fail(group, board->status, "%.1000s", board->failure.text);
        else
            group_fail(group, SHARP_ERR_PEER, "rank %u has gone", mate->rank);
    }
}
