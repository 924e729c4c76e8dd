#include "model/fabric/shape.h"

#include "model/fabric/array.h"
#include "model/fabric/peers.h"

/* Gives each switch the bits of its neighbours nearer to switch 0; in a hypercube, its corner. */
static bool label_corners(const struct fabric *fabric, uint32_t *corner, uint32_t *queue)
{
    uint32_t queued = 0;

    for (struct peer peer = peers_of(&fabric->switches[0]); peers_next(&peer);) {
        corner[peer.index] = 1U << queued;
        queue[queued++] = peer.index;
    }
    for (uint32_t next = 0; next < queued; next++) {
        uint32_t bits = corner[queue[next]];
        for (struct peer peer = peers_of(&fabric->switches[queue[next]]); peers_next(&peer);) {
            if (peer.index && !corner[peer.index])
                queue[queued++] = peer.index;
            if (peer.index && (corner[peer.index] & ~bits || !corner[peer.index]))
                corner[peer.index] |= bits;
        }
    }
    return queued == fabric->switch_count - 1;
}

/* Whether each switch has one neighbour along each dimension, and no other. */
static bool corners_fit(const struct fabric *fabric, const uint32_t *corner)
{
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        uint32_t dimensions = 0;
        for (struct peer peer = peers_of(&fabric->switches[i]); peers_next(&peer);) {
            uint32_t step = corner[i] ^ corner[peer.index];
            if (!step || step & (step - 1) || step & dimensions)
                return false;
            dimensions |= step;
        }
        if (dimensions != fabric->switch_count - 1)
            return false;
    }
    return true;
}

int shape_is_hypercube(const struct fabric *fabric)
{
    enum {
        FEWEST_CORNERS = 8
    }; /* a square is as well two leaves and two spines */
    uint32_t count = fabric->switch_count, corners = 1;

    if (count < FEWEST_CORNERS)
        return 0;
    for (struct peer peer = peers_of(&fabric->switches[0]); corners <= count && peers_next(&peer);)
        corners *= 2;
    if (corners != count)
        return 0;
    uint32_t *corner = array_new(2 * (size_t)count, sizeof *corner);
    if (!corner)
        return -1;
    bool fits = label_corners(fabric, corner, corner + count) && corners_fit(fabric, corner);
    free(corner);
    return fits;
}

static void name_shape(const struct fabric *fabric, struct shape_summary *summary)
{
    bool joins_spines = false, is_irregular = summary->levels < 2;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        uint32_t level = fabric->switches[i].level;
        for (struct peer peer = peers_of(&fabric->switches[i]); peers_next(&peer);) {
            if (fabric->switches[peer.index].level != level)
                continue;
            joins_spines = true;
            is_irregular |= level != 1 || summary->levels != 2;
        }
    }
    summary->has_layers = !is_irregular;
    summary->is_tree = !is_irregular && !joins_spines;
    if (is_irregular)
        summary->word = fabric->switch_count == 1 ? "single-switch" : "irregular";
    else
        summary->word = joins_spines ? "dragonfly+" : "fat-tree";
}

static int find_usual_rails(const struct fabric *fabric, struct shape_summary *summary)
{
    uint32_t *rails_held = array_new(fabric->adapter_count + 1, sizeof *rails_held);

    if (!rails_held)
        return -1;
    for (uint32_t i = 0; i < fabric->host_count; i++)
        rails_held[fabric->hosts[i].rail_count] += fabric->hosts[i].rail_count;
    for (uint32_t rails = 1; rails <= fabric->adapter_count; rails++)
        if (rails_held[rails] && rails_held[rails] >= rails_held[summary->usual_rails])
            summary->usual_rails = rails;
    free(rails_held);
    return 0;
}

/* Whether most of the usual hosts' rails are on leaves that carry no other rail. */
static int find_rail_optimised(const struct fabric *fabric, struct shape_summary *summary)
{
    uint32_t *rail_of = array_new(fabric->switch_count, sizeof *rail_of), pure = 0, all = 0;

    if (!rail_of)
        return -1;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < fabric->host_count; i++) {
            const struct fabric_host *host = &fabric->hosts[i];
            for (uint32_t r = 0; host->rail_count == summary->usual_rails && r < host->rail_count;
                 r++) {
                uint32_t *rail = &rail_of[fabric->adapters[host->rails[r]].switch_index];
                *rail = !*rail || *rail == r + 1 ? r + 1 : FABRIC_NONE;
                all += pass == 1;
                pure += pass == 1 && *rail != FABRIC_NONE;
            }
        }
    }
    summary->is_rail_optimised = summary->usual_rails > 1 && 2 * pure > all;
    free(rail_of);
    return 0;
}

int shape_summarise(const struct fabric *fabric, struct shape_summary *summary)
{
    int is_hypercube = shape_is_hypercube(fabric);

    *summary = (struct shape_summary){0};
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        if (fabric->switches[i].level >= summary->levels)
            summary->levels = fabric->switches[i].level + 1;
    name_shape(fabric, summary);
    if (is_hypercube > 0)
        summary->word = "hypercube";
    if (is_hypercube < 0 || find_usual_rails(fabric, summary) < 0)
        return -1;
    return find_rail_optimised(fabric, summary);
}

struct descent {
    bool counts;      /* as a leaf to be reached */
    uint32_t visitor; /* the last root that came here, plus one */
};

bool shape_is_compute_adapter(const struct fabric *fabric, const struct shape_summary *summary,
                              const struct fabric_adapter *adapter)
{
    return !adapter->ignored &&
           (adapter->host == FABRIC_NONE ||
            2 * fabric->hosts[adapter->host].rail_count > summary->usual_rails);
}

static uint32_t mark_compute_leaves(const struct fabric *fabric,
                                    const struct shape_summary *summary, struct descent *descents)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        if (adapter->switch_index == FABRIC_NONE || fabric->switches[adapter->switch_index].level ||
            descents[adapter->switch_index].counts)
            continue;
        if (shape_is_compute_adapter(fabric, summary, adapter)) {
            descents[adapter->switch_index].counts = true;
            count++;
        }
    }
    return count;
}

static uint32_t count_leaves_below(const struct fabric *fabric, uint32_t root,
                                   struct descent *descents, uint32_t *stack)
{
    uint32_t depth = 0, leaves = 0;

    stack[depth++] = root;
    while (depth) {
        uint32_t index = stack[--depth], level = fabric->switches[index].level;
        leaves += descents[index].counts;
        for (struct peer peer = peers_of(&fabric->switches[index]); level && peers_next(&peer);) {
            if (fabric->switches[peer.index].level < level &&
                descents[peer.index].visitor != root + 1) {
                descents[peer.index].visitor = root + 1;
                stack[depth++] = peer.index;
            }
        }
    }
    return leaves;
}

int shape_count_missed_leaves(const struct fabric *fabric, const struct shape_summary *summary,
                              uint32_t *missed)
{
    struct descent *descents = array_new(fabric->switch_count, sizeof *descents);
    uint32_t *stack = array_new(fabric->switch_count, sizeof *stack);
    int result = descents && stack ? 0 : -1;

    if (result == 0) {
        uint32_t leaves = mark_compute_leaves(fabric, summary, descents);
        for (uint32_t i = 0; i < fabric->switch_count; i++)
            if (fabric->switches[i].level + 1 == summary->levels)
                missed[i] = leaves - count_leaves_below(fabric, i, descents, stack);
    }
    free(descents);
    free(stack);
    return result;
}
