/* libsharp's collectives through real nodes, with and without faults. SEED and ROUNDS vary them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/number.h"
#include "tests/unit/soft/rig.h"
#include "tests/unit/unit.h"

enum {
    LONG_COUNT = 11 * FRAME_STREAM_PAYLOAD / 4 + 7, /* more than a window */
    STEPS = 12,
};

static struct rank ranks[RIG_MAX_RANKS];
static int64_t seed = 1, rounds = 12;
static pthread_barrier_t everyone;

static uint32_t value_of(const struct rank *rank, unsigned index, size_t at)
{
    return (uint32_t)(at + 1) * (2654435761U + 2 * index * index) + (uint32_t)*rank->grant;
}

static uint32_t sum_of(const struct rank *rank, size_t at)
{
    uint32_t sum = 0;

    for (unsigned index = 0; index < rank->count; index++)
        sum += value_of(rank, index, at);
    return sum;
}

static bool succeeds(struct rank *rank, enum sharp_status status)
{
    return (rank->status = status) == SHARP_OK;
}

static bool complain(struct rank *rank, const char *what, size_t at)
{
    snprintf(rank->error.message, sizeof rank->error.message, "%s is wrong at %zu", what, at);
    return false;
}

enum kind {
    ALLREDUCE,
    REDUCE,
    BROADCAST,
    REDUCE_SCATTER,
    ALLGATHER,
    KINDS
};

static enum sharp_status start(struct rank *rank, enum kind kind, uint32_t *send, uint32_t *receive,
                               size_t count, struct sharp_request **request)
{
    struct sharp_group *group = rank->group;
    struct sharp_error *error = &rank->error;
    unsigned root = (unsigned)(count % rank->count);

    if (kind == ALLREDUCE)
        return sharp_allreduce(group, send, receive, count, SHARP_UINT32, SHARP_SUM, request,
                               error);
    if (kind == REDUCE)
        return sharp_reduce(group, send, root == rank->index ? receive : NULL, count, SHARP_UINT32,
                            SHARP_SUM, root, request, error);
    if (kind == BROADCAST)
        return sharp_broadcast(group, send, 4 * count, root, request, error);
    if (kind == REDUCE_SCATTER)
        return sharp_reduce_scatter(group, send, receive, count, SHARP_UINT32, SHARP_SUM, request,
                                    error);
    return sharp_allgather(group, send, receive, 4 * count, request, error);
}

static bool verify(struct rank *rank, enum kind kind, const uint32_t *got, size_t count,
                   bool in_place)
{
    unsigned root = (unsigned)(count % rank->count);
    size_t length = kind == ALLGATHER ? count * rank->count : count;

    for (size_t at = 0; at < length && (kind != REDUCE || root == rank->index); at++) {
        uint32_t right =
            kind == BROADCAST ? value_of(rank, root, at)
            : kind == ALLGATHER
                ? value_of(rank, (unsigned)(at / count), in_place ? at : at % count)
                : sum_of(rank, at + (kind == REDUCE_SCATTER ? rank->index * count : 0));
        if (got[at] != right)
            return complain(rank, "the result", at);
    }
    return true;
}

/* The buffers are exactly as long as they must be, for the sanitizers. */
static bool check(struct rank *rank, enum kind kind, size_t count, bool in_place,
                  void (*meanwhile)(struct rank *rank))
{
    size_t all = count * rank->count;
    size_t sent = kind == REDUCE_SCATTER || (kind == ALLGATHER && in_place) ? all : count;
    uint32_t *send = malloc(4 * sent + 1),
             *other = malloc(4 * (kind == ALLGATHER ? all : count) + 1);
    uint32_t *receive = in_place || kind == BROADCAST ? send : other;
    struct sharp_request *request = NULL;

    for (size_t at = 0; at < sent; at++)
        send[at] = value_of(rank, rank->index, at);
    bool right =
        succeeds(rank, start(rank, kind, send, receive, count, meanwhile ? &request : NULL));
    if (right && meanwhile) {
        meanwhile(rank);
        right = succeeds(rank, sharp_request_wait(request, &rank->error));
    }
    right = right && verify(rank, kind, receive, count, in_place);
    free(send);
    free(other);
    return right;
}

static bool do_everything(struct rank *rank)
{
    size_t fragment = sharp_group_info(rank->group)->fragment_bytes / 4;
    const size_t counts[] = {0, 1, 3, fragment, fragment + 1};
    bool right = succeeds(rank, sharp_barrier(rank->group, NULL, &rank->error));

    for (size_t i = 0; i < COUNT_OF(counts); i++)
        for (enum kind kind = 0; kind < KINDS; kind++)
            right = right && check(rank, kind, counts[i], (i + kind) % 2, NULL) &&
                    (counts[i] != 3 || check(rank, kind, 3, (i + kind + 1) % 2, NULL));
    return right && check(rank, ALLREDUCE, 11 * fragment + 7, true, NULL);
}

TEST(every_collective_is_right_at_odd_sizes_and_counts_of_ranks)
{
    static const unsigned counts[] = {1, 3, 7};

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        ranks_init(ranks, counts[i], do_everything);
        ranks_run(ranks, counts[i]);
        assert_all_passed(ranks, counts[i]);
    }
}

TEST(two_grants_with_one_group_name_do_not_mix)
{
    ranks_init(ranks, 4, do_everything);
    ranks_init(ranks + 4, 4, do_everything);
    for (unsigned i = 4; i < 8; i++) {
        ranks[i].grant = "b";
        ranks[i].key = "key-b";
    }
    ranks_run(ranks, 8);
    assert_all_passed(ranks, 8);
}

static bool overlap_requests(struct rank *rank)
{
    struct sharp_request *requests[40] = {0};
    uint32_t values[COUNT_OF(requests)];
    bool right = true;

    for (size_t i = 0; i < COUNT_OF(requests) && right; i++) {
        values[i] = value_of(rank, rank->index, i);
        right = succeeds(rank, start(rank, ALLREDUCE, &values[i], &values[i], 1, &requests[i]));
    }
    while (right && !sharp_request_test(requests[20]))
        clock_sleep_ms(1);
    for (size_t i = COUNT_OF(requests); right && i-- > 0;)
        right = succeeds(rank, sharp_request_wait(requests[i], &rank->error));
    for (unsigned rail = 0; rail < RIG_RAILS; rail++)
        if (sharp_group_info(rank->group)->rail_fragments[rail] < COUNT_OF(requests) / RIG_RAILS)
            return complain(rank, "the share of a rail", rail);
    return right && verify(rank, ALLREDUCE, values, COUNT_OF(values), true);
}

TEST(requests_overlap_and_take_the_rails_in_turn)
{
    ranks_init(ranks, 6, overlap_requests);
    ranks_run(ranks, 6);
    assert_all_passed(ranks, 6);
}

static void cut_rail(struct rank *rank, unsigned index)
{
    struct sharp_group *group = rank->group;

    pthread_mutex_lock(&group->lock);
    if (group->leads && rail_is_open(&group->exchange.rails[index]))
        shutdown(group->exchange.rails[index].fd, SHUT_RDWR);
    pthread_mutex_unlock(&group->lock);
}

/* Sums whose last bits depend on the order, which differs between the rails' trees. */
static bool add_floats(struct rank *rank, size_t count, void (*meanwhile)(struct rank *rank))
{
    float *values = malloc(count * sizeof *values);
    struct sharp_request *request = NULL;

    for (size_t at = 0; at < count; at++)
        values[at] = 1.0F / (float)(value_of(rank, rank->index, at) % 1000 + 1);
    bool right = succeeds(rank, sharp_allreduce(rank->group, values, values, count, SHARP_FLOAT,
                                                SHARP_SUM, &request, &rank->error));
    if (meanwhile)
        meanwhile(rank);
    right = right && succeeds(rank, sharp_request_wait(request, &rank->error));
    for (size_t at = 0; at < count; at++) {
        uint32_t bits;
        memcpy(&bits, &values[at], sizeof bits);
        rank->digest = rank->digest * 31 + bits;
    }
    free(values);
    return right;
}

static bool add_floats_late(struct rank *rank)
{
    clock_sleep_ms((int64_t)(mix_bits((uint64_t)clock_wall_us() + rank->index) % 10));
    return add_floats(rank, 3 * FRAME_STREAM_PAYLOAD / 4, NULL);
}

TEST(floating_sums_have_the_same_bits_whoever_comes_first)
{
    uint64_t first = 0;

    for (unsigned round = 0; round < 4; round++) {
        ranks_init(ranks, 11, add_floats_late);
        ranks_run(ranks, 11);
        assert_all_passed(ranks, 11);
        first = round ? first : ranks[0].digest;
        for (unsigned i = 0; i < 11; i++)
            assert_true(ranks[i].digest == first);
    }
}

static _Thread_local unsigned step;

/* Two of the three rails fail, each at some host and in some step. */
static void maybe_cut(struct rank *rank)
{
    for (unsigned cut = 0; cut < 2; cut++) {
        uint64_t random = mix_bits((uint64_t)seed << 1 | cut);
        if (random % (STEPS - 2) != step || (random >> 8) % RIG_HOSTS != rank->host)
            continue;
        usleep((random >> 16) % 1500);
        cut_rail(rank, (unsigned)(seed + cut) % RIG_RAILS);
    }
}

static bool survive_cuts(struct rank *rank)
{
    bool right = true;

    for (step = 0; step < STEPS && right; step++) {
        uint64_t random = mix_bits((uint64_t)seed << 8 | step);
        size_t count = (random >> 8) % 3 ? 1 + (random >> 16) % 900 : LONG_COUNT / 8;
        right = random % 2 ? add_floats(rank, count > 1000 ? LONG_COUNT : count, maybe_cut)
                           : check(rank, (random >> 32) % KINDS, count, true, maybe_cut);
    }
    for (unsigned rail = 0; rail < RIG_RAILS && right; rail++)
        right = check(rank, ALLREDUCE, 1, false, NULL);
    if (right && __builtin_popcount(sharp_group_info(rank->group)->lost_rails) != 2)
        return complain(rank, "the count of lost rails", 0);
    return right;
}

TEST(collectives_complete_with_the_same_bits_everywhere_when_rails_are_lost)
{
    for (int64_t round = 0; round < rounds; round++, seed++) {
        unsigned count = seed % 2 ? 4 : 6;
        ranks_init(ranks, count, survive_cuts);
        ranks_run(ranks, count);
        for (unsigned i = 0; i < count; i++)
            if (!ranks[i].passed || ranks[i].digest != ranks[0].digest)
                fail_msg("SEED=%d rank %u: %s", (int)seed, i,
                         ranks[i].passed ? "other bits than rank 0" : ranks[i].error.message);
    }
}

/* Host 0 drops its result unread once the others have theirs, and they have left the library. */
static bool lose_the_last_result(struct rank *rank)
{
    struct sharp_group *group = rank->group;
    struct sharp_request *request = NULL;
    uint32_t value = value_of(rank, rank->index, 0);
    bool right = true;

    if (rank->index == 0) {
        right = succeeds(rank, start(rank, ALLREDUCE, &value, &value, 1, &request));
        pthread_mutex_lock(&group->lock);
    }
    pthread_barrier_wait(&everyone);
    if (rank->index != 0)
        right = succeeds(rank, start(rank, ALLREDUCE, &value, &value, 1, NULL));
    pthread_barrier_wait(&everyone);
    if (rank->index == 0) {
        close(group->exchange.rails[0].fd);
        group->exchange.rails[0].state = RAIL_CLOSED;
        pthread_mutex_unlock(&group->lock);
        right = right && succeeds(rank, sharp_request_wait(request, &rank->error)) &&
                sharp_group_info(group)->lost_rails == 1;
    }
    pthread_barrier_wait(&everyone);
    return right && verify(rank, ALLREDUCE, &value, 1, true);
}

TEST(hosts_that_are_done_help_one_that_lost_the_result)
{
    pthread_barrier_init(&everyone, NULL, 4);
    ranks_init(ranks, 4, lose_the_last_result);
    ranks_run(ranks, 4);
    pthread_barrier_destroy(&everyone);
    assert_all_passed(ranks, 4);
}

static void assert_all_failed(unsigned count, enum sharp_status status, const char *text)
{
    for (unsigned i = 0; i < count; i++) {
        if (ranks[i].status != status)
            fail_msg("rank %u: status %d, not %d: %s", i, ranks[i].status, status,
                     ranks[i].error.message);
        assert_contains(ranks[i].error.message, text);
    }
}

static bool lose_every_rail(struct rank *rank)
{
    for (unsigned rail = 0; rank->host == 1 && rail < RIG_RAILS; rail++)
        cut_rail(rank, rail);
    return check(rank, ALLREDUCE, LONG_COUNT, false, NULL) ||
           check(rank, ALLREDUCE, 1, false, NULL);
}

TEST(with_no_rail_left_every_rank_gets_an_error)
{
    ranks_init(ranks, 6, lose_every_rail);
    ranks_run(ranks, 6);
    assert_all_failed(6, SHARP_ERR_PEER, "");
}

static bool disagree(struct rank *rank)
{
    return check(rank, rank->index == 2 ? REDUCE : ALLREDUCE, 5, false, NULL);
}

TEST(ranks_that_disagree_are_all_told_so)
{
    for (unsigned count = 3; count <= 8; count += 5) { /* in a node, then on a host */
        ranks_init(ranks, count, disagree);
        ranks_run(ranks, count);
        assert_all_failed(count, SHARP_ERR_MISMATCH, "different collectives");
    }
    ranks_init(ranks, 2, NULL);
    ranks[1].options.rank = 0;
    ranks[0].options.hcas = ranks[1].options.hcas = "mlx5_0";
    ranks_run(ranks, 2);
    assert_all_failed(2, SHARP_ERR_MISMATCH, "the same rank");
}

static bool wait_for_a_sleeper(struct rank *rank)
{
    pthread_mutex_lock(&rank->group->lock);
    rank->group->timeout_ms = 200;
    pthread_mutex_unlock(&rank->group->lock);
    bool right = rank->index == 1 || check(rank, ALLREDUCE, 1, false, NULL);
    pthread_barrier_wait(&everyone);
    return right;
}

TEST(a_rank_that_never_comes_is_an_error_in_time)
{
    ranks_init(ranks, 2, NULL);
    ranks[0].options.timeout_ms = 700;
    ranks_run(ranks, 1);
    assert_all_failed(1, SHARP_ERR_TIMEOUT, "not all of the 2 ranks");
    pthread_barrier_init(&everyone, NULL, 2);
    ranks_init(ranks, 2, wait_for_a_sleeper);
    ranks[0].options.name = ranks[1].options.name = "another";
    ranks_run(ranks, 2);
    pthread_barrier_destroy(&everyone);
    assert_all_failed(1, SHARP_ERR_TIMEOUT, "200 ms");
}

TEST(another_jobs_key_gets_silence_and_a_trap)
{
    ranks_init(ranks, 1, NULL);
    ranks[0].key = "key-b";
    ranks[0].reach_ms = 700;
    ranks_run(ranks, 1);
    assert_all_failed(1, SHARP_ERR_UNREACHABLE, "is the key right?");
    rig_stop();
    assert_int_equal(rig_nodes[0].traps.total + rig_nodes[1].traps.total, RIG_RAILS);
    assert_int_equal(rig_nodes[0].group_count + rig_nodes[1].group_count, 0);
}

TEST(the_key_opens_no_tree_to_a_port_outside_it)
{
    ranks_init(ranks, 1, NULL);
    ranks[0].host = RIG_HOSTS;
    ranks[0].reach_ms = 700;
    ranks_run(ranks, 1);
    assert_all_failed(1, SHARP_ERR_UNREACHABLE, "no member");
}

static bool use_the_second_rail_alone(struct rank *rank)
{
    return check(rank, ALLREDUCE, 1, false, NULL) && sharp_group_info(rank->group)->lost_rails == 5;
}

TEST(the_adapter_that_is_asked_for_is_used_or_the_join_fails)
{
    ranks_init(ranks, 3, use_the_second_rail_alone);
    ranks[1].options.hcas = "mlx5_1:1";
    ranks_run(ranks, 3);
    assert_all_passed(ranks, 3);
    ranks_init(ranks, 1, NULL);
    ranks[0].options.hcas = "mlx5_0,mlx5_9";
    ranks_run(ranks, 1);
    assert_all_failed(1, SHARP_ERR_INVALID, "mlx5_9 is in none");
}

static bool misuse(struct rank *rank)
{
    struct sharp_group *group = rank->group;
    float value = 0;

    return sharp_allreduce(group, &value, &value, 1, SHARP_FLOAT, SHARP_BOR, NULL, NULL) ==
               SHARP_ERR_INVALID &&
           sharp_allreduce(group, &value, &value, SIZE_MAX / 2, SHARP_FLOAT, SHARP_SUM, NULL,
                           NULL) == SHARP_ERR_INVALID &&
           sharp_allgather(group, NULL, &value, 1, NULL, NULL) == SHARP_ERR_INVALID &&
           sharp_broadcast(group, &value, 1, 1, NULL, NULL) == SHARP_ERR_INVALID &&
           check(rank, ALLREDUCE, 1, false, NULL);
}

TEST(bad_arguments_are_refused_and_leave_the_group_working)
{
    ranks_init(ranks, 1, misuse);
    ranks_run(ranks, 1);
    assert_all_passed(ranks, 1);
}

TEST(it_works_with_5000_descriptors_open)
{
    static int descriptors[5000];
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < COUNT_OF(descriptors) + 200) {
        print_message("the hard limit on open files is too low\n");
        skip();
    }
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        assert_true((descriptors[i] = dup(STDERR_FILENO)) >= 0);
    ranks_init(ranks, 6, overlap_requests);
    ranks_run(ranks, 6);
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        close(descriptors[i]);
    assert_all_passed(ranks, 6);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, rig_start, rig_free)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(every_collective_is_right_at_odd_sizes_and_counts_of_ranks),
        CASE(two_grants_with_one_group_name_do_not_mix),
        CASE(requests_overlap_and_take_the_rails_in_turn),
        CASE(floating_sums_have_the_same_bits_whoever_comes_first),
        CASE(collectives_complete_with_the_same_bits_everywhere_when_rails_are_lost),
        CASE(hosts_that_are_done_help_one_that_lost_the_result),
        CASE(with_no_rail_left_every_rank_gets_an_error),
        CASE(ranks_that_disagree_are_all_told_so),
        CASE(a_rank_that_never_comes_is_an_error_in_time),
        CASE(another_jobs_key_gets_silence_and_a_trap),
        CASE(the_key_opens_no_tree_to_a_port_outside_it),
        CASE(the_adapter_that_is_asked_for_is_used_or_the_join_fails),
        CASE(bad_arguments_are_refused_and_leave_the_group_working),
        CASE(it_works_with_5000_descriptors_open),
    };

    if ((getenv("SEED") && !number_parse(getenv("SEED"), 0, INT32_MAX, &seed)) ||
        (getenv("ROUNDS") && !number_parse(getenv("ROUNDS"), 1, INT32_MAX, &rounds)))
        return 2;
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
