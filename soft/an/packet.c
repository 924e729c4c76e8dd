/* Frames in memory, shared by the links that they are queued on. */
#include <stdlib.h>

#include "soft/an/link.h"

struct packet *packet_new(struct frame frame, const void *payload)
{
    struct packet *packet = malloc(sizeof *packet + frame.length);

    if (!packet)
        return NULL;
    packet->references = 1;
    packet->frame = frame;
    if (payload)
        memcpy(packet->payload, payload, frame.length);
    return packet;
}

void packet_release(struct packet *packet)
{
    if (packet && --packet->references == 0)
        free(packet);
}

void queue_push(struct queue *queue, struct packet *packet)
{
    queue->items[(queue->first + queue->count++) % QUEUE_SIZE] = packet;
}

struct packet *queue_pop(struct queue *queue)
{
    struct packet *packet = queue->items[queue->first];

    queue->first = (queue->first + 1) % QUEUE_SIZE;
    queue->count--;
    return packet;
}

void queue_clear(struct queue *queue)
{
    while (queue->count)
        packet_release(queue_pop(queue));
}
