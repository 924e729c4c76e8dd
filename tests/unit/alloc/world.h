/* A fabric, its settings and an allocator, with shorthand for tests. Failures fail the test. */
#ifndef TESTS_UNIT_ALLOC_WORLD_H
#define TESTS_UNIT_ALLOC_WORLD_H

#include "model/fabric/generate.h"
#include "model/policy/policy.h"
#include "tests/unit/alloc/checker.h"
#include "tests/unit/unit.h"

struct world {
    struct settings settings;
    struct fabric *fabric;
    struct allocator *allocator;
    struct allocator *snapshot; /* for a test that wants one; the world frees it */
    json_object *accounts;      /* by cluster; the world frees it */
    struct checker checker;     /* sees every grant and release that goes through the world */
    struct refusal refusal;     /* the last one */
};

/* The four combinations of mode and algorithm, as settings. */
extern const char *const world_modes[4];

/* `settings` are KEY=VALUE, between spaces. */
struct world *world_generate(struct blueprint blueprint, const char *settings);
/* The fabric that the settings name. */
struct world *world_load(const char *settings);
/*
 * A fabric from a sketch, in which a capital letter is a switch:
 *   A-B            a cable
 *   n1/mlx5_0:1@A  an adapter's port (its name and number are optional) on a switch
 *   A=0xd2f0       a device id other than Quantum-2's; 0 for no aggregation node
 * Ports are numbered in the order written; a leading '!' takes its ports but is left out.
 */
struct world *world_sketch(const char *sketch, const char *settings);
uint64_t sketch_switch(char letter);
/* Frees it, whatever is still held. */
void world_free(struct world *world);
void world_set(struct world *world, const char *settings);

/* `job` is NAME or TENANT/NAME; `words` are those of --sharp. NULL with world->refusal set. */
struct holding *world_ask(struct world *world, const char *job, const char *hosts,
                          const char *words);
struct holding *world_reserve(struct world *world, const struct alloc_request *request);
/* The world's rules, over this allocator. */
struct policy world_policy(struct world *world, struct allocator *allocator);
/* Whether it would be granted. Sets world->refusal. */
bool world_try(struct world *world, struct allocator *allocator,
               const struct alloc_request *request);
struct holding *world_grant(struct world *world, const char *job, const char *hosts,
                            const char *words);
/* Returns the message. */
const char *world_refuse(struct world *world, const char *job, const char *hosts, const char *words,
                         enum reason reason);
void world_release(struct world *world, struct holding *holding);
bool world_drop_host(struct world *world, struct holding *holding, const char *host);

/* A copy, made from the text that the state file would hold. */
struct placement placement_by_way_of_text(const struct placement *placement);
bool trees_equal(const struct tree *a, const struct tree *b);

/* SHARP_TEST_SEED or the fallback, printed. */
uint64_t test_seed(uint64_t fallback);
/* SHARP_TEST_ROUNDS or the fallback. */
unsigned test_rounds(unsigned fallback);
/* From low to high, both included. */
unsigned test_random(uint64_t *state, unsigned low, unsigned high);
/* Adds that many of the fabric's hosts, in random order. */
void test_pick_hosts(uint64_t *state, const struct fabric *fabric, unsigned count,
                     struct strlist *hosts);

/* How a hint of fewer rails ends. */
#define CONFINES " (fewer rails confine the job's traffic to them)"

#endif
