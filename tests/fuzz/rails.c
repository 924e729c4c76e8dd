/* What reaches libsharp from the nodes. */
#include <sys/mman.h>
#include <unistd.h>

#include "libsharp/group/group.h"
#include "soft/protocol/reduce.h"
#include "tests/fuzz/fuzz.h"

enum {
    RAILS = 3,
    FRAGMENT_BYTES = 8,
    VECTOR_BYTES = (RESULT_SLOTS + 3) * FRAGMENT_BYTES - 1,
};

/* On the heap, where ASan knows its ends. */
static void give_board(struct sharp_group *group)
{
    int file = board_map(group, -1);

    REQUIRE(file >= 0 && close(file) == 0 && munmap(group->board, group->board_bytes) == 0);
    REQUIRE((group->board = aligned_alloc(CACHE_LINE, group->board_bytes)));
    memset(group->board, 0, group->board_bytes);
}

static void take_piece(struct sharp_group *group, struct rail *rail, const char *bytes,
                       size_t count)
{
    fuzz_arrive(bytes, count);
    exchange_read(group, rail);
    fuzz_arrive("", 0);
    if (!count)
        exchange_each_second(group);
    if (rail->state == RAIL_CHALLENGED)
        rail->state = RAIL_GREETED;
    while (group->board && progress_step(group))
        continue;
    REQUIRE(!group->board || group->board->completed <= group->posted);
    REQUIRE(group->exchange.arrived <= group->posted && group->exchange.lost < 1U << RAILS);
    REQUIRE(!strpbrk(rail->why_closed, "\n\033"));
}

/*
 * The first byte is odd if the group has formed, and is in a long allreduce. Pieces follow: a byte
 * that names the rail, a byte of length, and that much of the node's stream.
 */
void fuzz_rails(const char *bytes, size_t count)
{
    static unsigned char vector[VECTOR_BYTES];
    struct sharp_group group = {.info = {.ranks = 2,
                                         .host_ranks = 1,
                                         .rail_count = RAILS,
                                         .fragment_bytes = FRAGMENT_BYTES},
                                .mates = &(struct mate){0},
                                .leads = true};
    struct span whole = {0, sizeof vector, vector};
    struct sharp_request request = {
        .type = REDUCE_UINT8, .total = sizeof vector, .input = whole, .output = whole};
    bool has_formed = *bytes & 1;

    fuzz_arrive("", 0);
    exchange_start(&group);
    for (struct rail *rail = group.exchange.rails; rail < group.exchange.rails + RAILS; rail++) {
        rail->fd = -1;
        rail->state = has_formed ? RAIL_READY : RAIL_CALLING;
        rail->was_ready = has_formed;
    }
    if (has_formed) {
        give_board(&group);
        request_add(&group, &request);
        progress_step(&group);
    }
    for (size_t at = 1, length; fuzz_next_piece(bytes, count, at, &length); at += 2 + length)
        take_piece(&group, &group.exchange.rails[(unsigned char)bytes[at] % RAILS], bytes + at + 2,
                   length);
    free(group.board);
    free(group.exchange.rails);
}
