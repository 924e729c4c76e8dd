/* Fails each allocation in turn. The linker sends the project's calls through the wrappers. */
#include <stdlib.h>

#include "common/hostlist.h"
#include "tests/unit/alloc/world.h"

/* Counts down to the allocation that fails; 0 when none is to. */
static unsigned fuse;

static bool blows(void)
{
    return fuse > 0 && --fuse == 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return blows() ? NULL : __real_##name arguments;                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t size), (text, size))

/* The first two rails fit together only if the first moves aside. */
#define HOSTS "n1/a@A n2/a@B n1/b@A n2/b@C n3/a@A n4/a@B n3/b@A n4/b@C "
#define CABLES "A-S B-S C-S A-T B-T T-U T-V"

/* Returns whether the fuse blew, and puts it out. */
static bool fuse_blew(void)
{
    bool blew = fuse == 0;

    fuse = 0;
    return blew;
}

TEST(creation_fails_cleanly)
{
    struct world *world =
        world_sketch(HOSTS CABLES, "dynamic_tree_allocation=FALSE switch_capacities=0xd2f0:63:2");
    struct allocator *allocator = NULL;
    struct error error;

    for (unsigned length = 1; !allocator; length++) {
        fuse = length;
        allocator = allocator_create(world->fabric, &world->settings, &error);
        assert_int_equal(fuse_blew(), allocator == NULL);
        assert_true(allocator || !strcmp(error.text, "out of memory"));
    }
    allocator_free(allocator);
    world_free(world);
}

static void ask_until_memory_suffices(bool after_another_job)
{
    struct strlist hosts = {0};
    struct alloc_request request = {
        .holder = {.job = "2", .tenant = "b"}, .hosts = &hosts, .shape.type = TREE_SAT};
    unsigned length = 0;

    assert_int_equal(hostlist_expand("n[3-4]", &hosts, NULL), 0);
    for (bool blew = true; blew;) {
        struct world *world = world_sketch(HOSTS CABLES, "");
        struct holding *other = after_another_job ? world_grant(world, "1", "n[1-2]", "sat") : NULL;
        enum reason expected = other ? REASON_NO_LINKS : REASON_NONE;
        struct policy policy = world_policy(world, world->allocator);
        fuse = ++length;
        struct holding *holding = policy_reserve(&policy, &request, &world->refusal);
        blew = fuse_blew();
        assert_int_equal(world->refusal.reason, blew ? REASON_DRIVER_ERROR : expected);
        allocator_release(world->allocator, holding);
        allocator_release(world->allocator, other);
        assert_true(allocator_is_empty(world->allocator));
        world_free(world);
    }
    assert_true(length > 10);
    strlist_free(&hosts);
}

TEST(a_grant_that_runs_out_of_memory_is_a_refusal_and_books_nothing)
{
    ask_until_memory_suffices(false);
}

TEST(so_is_a_refusal_that_does)
{
    ask_until_memory_suffices(true);
}

TEST(a_repair_that_runs_out_of_memory_can_be_done_again)
{
    struct world *before = world_sketch(HOSTS "A-W A-W B-W C-W " CABLES, "");
    const struct placement *granted = holding_placement(world_grant(before, "1", "n[1-2]", "sat"));
    unsigned length = 0;

    for (bool blew = true; blew;) {
        struct world *after = world_sketch(HOSTS CABLES, "");
        struct placement stored = placement_by_way_of_text(granted);
        struct repair first = {0}, second;
        fuse = ++length;
        struct holding *holding = allocator_restore(
            after->allocator, &(struct holder){.job = "1", .tenant = "a"}, &stored, NULL);
        int result = holding ? allocator_repair(after->allocator, holding, &first) : -1;
        blew = fuse_blew();
        assert_int_equal(result, blew ? -1 : 0);
        if (holding && result == 0)
            checker_add(&after->checker, holding_placement(holding), true);
        if (holding) {
            assert_int_equal(allocator_repair(after->allocator, holding, &second), 0);
            assert_int_equal(first.rebuilt + second.rebuilt + second.lost, 2);
        }
        allocator_release(after->allocator, holding);
        assert_true(allocator_is_empty(after->allocator));
        placement_free(&stored);
        world_free(after);
    }
    world_free(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(creation_fails_cleanly),
        cmocka_unit_test(a_grant_that_runs_out_of_memory_is_a_refusal_and_books_nothing),
        cmocka_unit_test(so_is_a_refusal_that_does),
        cmocka_unit_test(a_repair_that_runs_out_of_memory_can_be_done_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
