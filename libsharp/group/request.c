/* Cutting this rank's collectives into fragments, and putting their results in place. */
#include <string.h>
#include <utlist.h>

#include "libsharp/group/group.h"

void request_add(struct sharp_group *group, struct sharp_request *request)
{
    size_t size = group->info.fragment_bytes;

    request->group = group;
    request->first = group->issued;
    request->end = group->issued += request->total ? (request->total - 1) / size + 1 : 1;
    DL_APPEND(group->requests, request);
    if (!group->posting)
        group->posting = request;
    if (!group->delivering)
        group->delivering = request;
}

bool request_is_over(const struct sharp_request *request)
{
    return request->group->delivered >= request->end || request->group->status != SHARP_OK;
}

void request_remove(struct sharp_request *request)
{
    struct sharp_group *group = request->group;

    if (group->status != SHARP_OK)
        group->posting = group->delivering = NULL;
    DL_DELETE(group->requests, request);
}

/* The bytes of the vector that a fragment covers. */
static struct span range_of(const struct sharp_request *request, uint64_t fragment)
{
    size_t size = request->group->info.fragment_bytes, start = (fragment - request->first) * size;
    size_t left = request->total - start;

    return (struct span){start, left < size ? left : size, NULL};
}

static struct span overlap(const struct span *own, const struct span *range)
{
    size_t start = own->start > range->start ? own->start : range->start;
    size_t own_end = own->start + own->length, range_end = range->start + range->length;
    size_t end = own_end < range_end ? own_end : range_end;

    if (end <= start)
        return (struct span){0};
    return (struct span){start, end - start, own->bytes + (start - own->start)};
}

static uint32_t signature_of(const struct sharp_request *request, uint64_t fragment)
{
    return (uint32_t)mix_bits(request->signature ^ fragment);
}

/* The leader sends from the application's buffer; the others must copy to the board. */
static void post(struct sharp_group *group, const struct sharp_request *request, uint64_t fragment)
{
    struct span range = range_of(request, fragment), own = overlap(&request->input, &range);
    unsigned char *slot = board_offer(group, group->seat, fragment);
    bool is_whole = own.length == range.length;

    group->board->seats[group->seat].offers[fragment % FRAME_WINDOW] =
        (struct frame){.length = own.length ? (uint32_t)range.length : 0,
                       .kind = FRAME_DATA,
                       .type = request->type,
                       .operation = request->operation,
                       .flags = own.length ? 0 : DATA_ABSENT,
                       .signature = signature_of(request, fragment)};
    group->offered[fragment % FRAME_WINDOW] = slot;
    if (own.length && is_whole && group->leads) {
        group->offered[fragment % FRAME_WINDOW] = own.bytes;
    } else if (own.length) {
        if (!is_whole)
            memset(slot, 0, range.length);
        memcpy(slot + (own.start - range.start), own.bytes, own.length);
    }
}

bool requests_post(struct sharp_group *group)
{
    uint64_t before = group->posted;

    while (group->posting && group->posted < group->delivered + FRAME_WINDOW) {
        post(group, group->posting, group->posted++);
        group->board->seats[group->seat].posted = group->posted;
        if (group->posted == group->posting->end)
            group->posting = group->posting->next;
        if (!group->leads)
            board_ring(group);
    }
    return group->posted != before;
}

bool requests_deliver(struct sharp_group *group)
{
    uint64_t before = group->delivered;

    while (group->delivering && group->delivered < group->board->completed) {
        const struct sharp_request *request = group->delivering;
        const struct frame *result = &group->board->results[group->delivered % RESULT_SLOTS];
        struct span range = range_of(request, group->delivered);
        struct span own = overlap(&request->output, &range);
        if (result->length != range.length ||
            result->signature != signature_of(request, group->delivered)) {
            group_fail(group, SHARP_ERR_PROTOCOL,
                       "a result is not of the collective that was sent");
            break;
        }
        if (own.length)
            memcpy(own.bytes, board_result(group, group->delivered) + (own.start - range.start),
                   own.length);
        if (++group->delivered == request->end)
            group->delivering = request->next;
    }
    return group->delivered != before;
}
