#include "model/fabric/cluster.h"

#include "model/fabric/array.h"

#define UNSET UINT32_MAX

/* An item, and how many items have the very same places. */
struct ranked {
    struct cluster_item *item;
    uint32_t twins;
};

static int compare_numbers(const void *left, const void *right)
{
    return order_of(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void tidy_places(struct cluster_item *item)
{
    uint32_t kept = 0;

    array_sort(item->places, item->place_count, sizeof *item->places, compare_numbers);
    for (uint32_t i = 0; i < item->place_count; i++)
        if (!kept || item->places[kept - 1] != item->places[i])
            item->places[kept++] = item->places[i];
    item->place_count = kept;
}

static int compare_places(const void *left, const void *right)
{
    const struct cluster_item *a = ((const struct ranked *)left)->item;
    const struct cluster_item *b = ((const struct ranked *)right)->item;

    for (uint32_t i = 0; i < a->place_count && i < b->place_count; i++)
        if (a->places[i] != b->places[i])
            return order_of(a->places[i], b->places[i]);
    return order_of(a->place_count, b->place_count);
}

static int compare_weights(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    int order = order_of((uint64_t)b->twins * b->item->place_count,
                         (uint64_t)a->twins * a->item->place_count);

    return order ? order : compare_places(left, right);
}

static void rank_items(struct ranked *ranks, struct cluster_item *items, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        tidy_places(&items[i]);
        ranks[i].item = &items[i];
    }
    array_sort(ranks, count, sizeof *ranks, compare_places);
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        while (end < count && !compare_places(&ranks[start], &ranks[end]))
            end++;
        for (uint32_t i = start; i < end; i++)
            ranks[i].twins = end - start;
    }
    array_sort(ranks, count, sizeof *ranks, compare_weights);
}

/* The group that owns more than half of the item's places, or UNSET: Boyer and Moore's vote. */
static uint32_t majority_owner(const struct cluster_item *item, const uint32_t *owner_of)
{
    uint32_t candidate = UNSET, lead = 0, owned = 0;

    for (uint32_t i = 0; i < item->place_count; i++) {
        if (!lead)
            candidate = owner_of[item->places[i]];
        lead = owner_of[item->places[i]] == candidate ? lead + 1 : lead - 1;
    }
    for (uint32_t i = 0; i < item->place_count; i++)
        owned += owner_of[item->places[i]] == candidate;
    return 2 * owned > item->place_count ? candidate : UNSET;
}

static void form_groups(const struct ranked *ranks, uint32_t count, uint32_t *owner_of)
{
    for (uint32_t first = 0; first < count; first += ranks[first].twins) {
        const struct cluster_item *item = ranks[first].item;
        uint32_t group = majority_owner(item, owner_of);
        if (group == UNSET) {
            group = first;
            for (uint32_t i = 0; i < item->place_count; i++)
                if (owner_of[item->places[i]] == UNSET)
                    owner_of[item->places[i]] = group;
        }
        for (uint32_t i = 0; i < ranks[first].twins; i++)
            ranks[first + i].item->group = group;
    }
}

static uint32_t renumber(struct cluster_item *items, uint32_t count, uint32_t *number_of)
{
    uint32_t groups = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (number_of[items[i].group] == UNSET)
            number_of[items[i].group] = groups++;
        items[i].group = number_of[items[i].group];
    }
    return groups;
}

int cluster_items(struct cluster_item *items, uint32_t count, uint32_t place_limit)
{
    struct ranked *ranks = array_new(count, sizeof *ranks);
    uint32_t *unset = array_new((size_t)place_limit + count, sizeof *unset);
    int groups = -1;

    if (ranks && unset) {
        for (size_t i = 0; i < (size_t)place_limit + count; i++)
            unset[i] = UNSET;
        rank_items(ranks, items, count);
        form_groups(ranks, count, unset);
        groups = (int)renumber(items, count, unset + place_limit);
    }
    free(ranks);
    free(unset);
    return groups;
}
