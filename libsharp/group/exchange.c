/*
 * The leader's exchange of fragments with the trees, in turn over the rails that are live.
 *
 * When a rail is lost, some hosts may have a result that others lack. So every host hears of the
 * loss, voids what is on its way, and agrees on the first fragment that any host lacks. From there
 * they send again; a host that has a fragment's result sends that, and it overrides the others'.
 */
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "libsharp/group/group.h"
#include "soft/protocol/reduce.h"

static void list_live_rails(struct sharp_group *group)
{
    struct exchange *exchange = &group->exchange;

    exchange->live_count = 0;
    for (unsigned i = 0; i < group->info.rail_count; i++)
        if (!(exchange->lost & 1U << i))
            exchange->live[exchange->live_count++] = (uint8_t)i;
}

static struct rail *rail_of(const struct exchange *exchange, uint64_t fragment)
{
    return &exchange->rails[exchange->live[fragment % exchange->live_count]];
}

static void flow_from(struct exchange *exchange, uint64_t first)
{
    exchange->state = EXCHANGE_FLOWING;
    exchange->sent = exchange->arrived = first;
    memset(exchange->has_arrived, 0, sizeof exchange->has_arrived);
    for (uint64_t fragment = first; fragment < first + exchange->live_count; fragment++)
        rail_of(exchange, fragment)->expected = fragment;
}

void exchange_start(struct sharp_group *group)
{
    if (!(group->exchange.rails = calloc(group->info.rail_count, sizeof(struct rail)))) {
        group_fail(group, SHARP_ERR_NO_MEMORY, "out of memory");
        return;
    }
    list_live_rails(group);
    flow_from(&group->exchange, 0);
}

void exchange_lose(struct sharp_group *group, uint32_t rails)
{
    struct exchange *exchange = &group->exchange;
    const struct rail *last = NULL;

    if (!(rails & ~exchange->lost))
        return;
    for (unsigned i = 0; i < group->info.rail_count; i++) {
        struct rail *rail = &exchange->rails[i];
        bool has_ended = rail->state == RAIL_CLOSED && rail->was_ready;
        if (has_ended && rail->cause != CLOSE_LOST) {
            group_fail(group, rail->cause == CLOSE_MISMATCH ? SHARP_ERR_MISMATCH : SHARP_ERR_PEER,
                       "%s", rail->why_closed);
            return;
        }
        if (has_ended && !(exchange->lost & 1U << i))
            last = rail;
        if (has_ended || rails & 1U << i)
            exchange->lost |= 1U << i;
        if (exchange->lost & 1U << i)
            rail_close(rail, CLOSE_LOST, "another host has lost this rail");
        if (rail->in.kind == FRAME_DATA)
            rail->in_payload = NULL;
    }
    exchange->state = EXCHANGE_RESET;
    list_live_rails(group);
    if (!exchange->live_count)
        group_fail(group, SHARP_ERR_PEER, "a rank has died, or every rail is lost: %s",
                   last ? last->why_closed : "other hosts have lost those that this one has");
}

static void place_payload(struct sharp_group *group, struct rail *rail)
{
    struct exchange *exchange = &group->exchange;
    const struct frame *frame = &rail->in;
    bool is_data = frame->kind == FRAME_DATA, is_result = exchange->state == EXCHANGE_FLOWING;

    if (is_data && frame->lost_rails != exchange->lost)
        return;
    if (!is_data || !is_result) {
        rail->in_payload = rail->control;
        if (frame->length > sizeof rail->control)
            rail_close(rail, CLOSE_LOST, "%s sent a frame that is too long", rail->endpoint.text);
    } else if (frame->length > group->info.fragment_bytes || rail->expected >= exchange->sent) {
        rail_close(rail, CLOSE_LOST, "%s sent a result out of turn", rail->endpoint.text);
    } else if (rail->expected >= group->board->completed) {
        rail->in_payload = board_result(group, rail->expected);
    }
}

static void take_agreement(struct sharp_group *group, struct rail *rail)
{
    struct exchange *exchange = &group->exchange;
    uint64_t first;

    memcpy(&first, rail->control, sizeof first);
    if (exchange->state == EXCHANGE_AGREEING && rail->in.length == sizeof first &&
        first <= exchange->own_start && exchange->own_start - first <= FRAME_WINDOW)
        flow_from(exchange, first);
    else
        group_fail(group, SHARP_ERR_PROTOCOL, "the hosts do not agree on where to go on from");
}

static void take_result(struct sharp_group *group, struct rail *rail)
{
    struct exchange *exchange = &group->exchange;
    struct board *board = group->board;

    if (rail->expected >= board->completed)
        board->results[rail->expected % RESULT_SLOTS] = rail->in;
    exchange->has_arrived[rail->expected % FRAME_WINDOW] = true;
    rail->expected += exchange->live_count;
    board->rail_fragments[rail - exchange->rails]++;
    while (exchange->has_arrived[exchange->arrived % FRAME_WINDOW])
        exchange->has_arrived[exchange->arrived++ % FRAME_WINDOW] = false;
    if (exchange->arrived > board->completed) {
        board->completed = exchange->arrived;
        board_ring(group);
    }
}

static void take_frame(struct sharp_group *group, struct rail *rail)
{
    const struct frame *frame = &rail->in;

    if (frame->kind == FRAME_PONG)
        return;
    if (frame->kind == FRAME_CLOSE) {
        rail_close(rail, frame->flags, "%.*s", (int)frame->length, (const char *)rail->control);
        text_make_printable(rail->why_closed);
    } else if (rail->state != RAIL_READY) {
        join_hear(rail);
    } else if (frame->kind == FRAME_RESET) {
        exchange_lose(group, frame->lost_rails);
    } else if (frame->kind == FRAME_DATA && frame->lost_rails == group->exchange.lost) {
        (group->exchange.state == EXCHANGE_FLOWING ? take_result : take_agreement)(group, rail);
    }
}

void exchange_read(struct sharp_group *group, struct rail *rail)
{
    bool may_read = true;

    for (enum rail_event event; (event = rail_receive(rail, &may_read)) != RAIL_NOTHING;)
        (event == RAIL_HEADER ? place_payload : take_frame)(group, rail);
}

/* It waits for every older frame to be out, since their buffers will be used again. */
static void announce_loss(struct sharp_group *group)
{
    struct exchange *exchange = &group->exchange;
    bool is_out = true;

    for (unsigned i = 0; i < exchange->live_count; i++) {
        struct rail *rail = rail_of(exchange, i);
        if (rail_flush(rail) && rail->announced != exchange->lost) {
            rail->announced = exchange->lost;
            rail_send(rail, (struct frame){.kind = FRAME_RESET, .lost_rails = exchange->lost},
                      NULL);
        }
        is_out &= !rail->sending;
    }
    group->board->lost_rails = exchange->lost;
    if (!is_out || !rail_is_open(rail_of(exchange, 0)))
        return;
    exchange->state = EXCHANGE_AGREEING;
    exchange->own_start = group->board->completed;
    rail_send(rail_of(exchange, 0),
              (struct frame){.length = sizeof exchange->own_start,
                             .kind = FRAME_DATA,
                             .type = REDUCE_UINT64,
                             .operation = REDUCE_MIN,
                             .lost_rails = exchange->lost},
              &exchange->own_start);
}

static bool send_next(struct sharp_group *group)
{
    struct exchange *exchange = &group->exchange;
    uint64_t fragment = exchange->sent;
    struct rail *rail = rail_of(exchange, fragment);
    struct frame frame;
    const void *payload;

    if (fragment >= exchange->arrived + FRAME_WINDOW || rail->sending || !rail_is_open(rail))
        return false;
    if (fragment < group->board->completed) {
        frame = group->board->results[fragment % RESULT_SLOTS];
        frame.flags = DATA_FINAL;
        payload = board_result(group, fragment);
    } else if (!board_gather(group, fragment, &frame, &payload)) {
        return false;
    }
    frame.lost_rails = exchange->lost;
    rail_send(rail, frame, payload);
    exchange->sent++;
    return true;
}

bool exchange_is_recovering(const struct sharp_group *group)
{
    return group->leads && group->status == SHARP_OK &&
           (group->exchange.state != EXCHANGE_FLOWING ||
            group->exchange.arrived < group->board->completed);
}

/* A rail that has closed is given up only once it is needed: ranks that are done close theirs. */
bool exchange_step(struct sharp_group *group)
{
    struct exchange *exchange = &group->exchange;
    uint64_t sent = exchange->sent, arrived = exchange->arrived;
    bool flowing = exchange->state == EXCHANGE_FLOWING;
    struct rail *next = rail_of(exchange, flowing ? arrived : 0);

    for (unsigned i = 0; i < exchange->live_count; i++)
        rail_flush(rail_of(exchange, i));
    if (exchange->state == EXCHANGE_RESET)
        announce_loss(group);
    while (flowing && group->status == SHARP_OK && send_next(group))
        continue;
    if (!flowing || arrived < sent)
        exchange_read(group, next);
    if (group->status == SHARP_OK && !rail_is_open(next) && arrived == exchange->arrived &&
        (exchange_is_recovering(group) || arrived < group->posted)) {
        exchange_lose(group, 1U << (next - exchange->rails));
        return true;
    }
    return sent != exchange->sent || arrived != exchange->arrived;
}

void exchange_each_second(struct sharp_group *group)
{
    for (unsigned i = 0; i < group->info.rail_count; i++) {
        struct rail *rail = &group->exchange.rails[i];
        if (rail->state < RAIL_WELCOMED)
            continue;
        if (++rail->silent_seconds > FRAME_SILENT_SECONDS)
            rail_close(rail, CLOSE_LOST, "sharp_an at %s does not answer", rail->endpoint.text);
        else if (rail_flush(rail))
            rail_send(rail, (struct frame){.kind = FRAME_PING}, NULL);
    }
}

void exchange_close(struct sharp_group *group)
{
    const char *text = group->failure.text;
    struct frame frame = {.length = (uint32_t)strnlen(text, FRAME_CONTROL_PAYLOAD),
                          .kind = FRAME_CLOSE,
                          .flags =
                              group->status == SHARP_ERR_MISMATCH ? CLOSE_MISMATCH : CLOSE_RANK};

    for (unsigned i = 0; group->exchange.rails && i < group->info.rail_count; i++) {
        struct rail *rail = &group->exchange.rails[i];
        if (rail->state >= RAIL_WELCOMED && !rail->sending)
            rail_send(rail, frame, text);
        rail_close(rail, CLOSE_LOST, "closed");
    }
}
