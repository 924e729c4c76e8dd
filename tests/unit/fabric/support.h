/* Fabrics for tests. Each call fails the test if it cannot do as it says. */
#ifndef TESTS_UNIT_FABRIC_SUPPORT_H
#define TESTS_UNIT_FABRIC_SUPPORT_H

#include "model/fabric/generate.h"
#include "tests/unit/unit.h"

/* A file of tests/fixtures. The caller frees it. */
char *fixture_text(const char *name);
/* The text with the first `old` in it replaced. The caller frees it. */
char *text_replace(const char *text, const char *old, const char *replacement);
/* "KEY=PATH", for a file that holds the content until the next call or the program's end. */
const char *file_setting(const char *key, const char *content);

/* The assignment is "KEY=VALUE" or NULL. These two return NULL on failure. */
struct fabric *try_text(const char *text, const char *assignment, struct error *error);
struct fabric *try_fixture(const char *name, const char *assignment, struct error *error);
struct fabric *read_fixture(const char *name, const char *assignment);
struct fabric *generated(struct blueprint blueprint);
/*
 * Parts are separated by commas: "a-b" is a cable between two switches, "a=n1 mlx5_0" an adapter
 * with that description, and "a*3" three hosts with one adapter each.
 */
struct fabric *sketch(const char *parts, const char *assignment);

const struct fabric_switch *switch_named(const struct fabric *fabric, const char *name);
/* All but the adapters' node GUIDs, which some formats lack. The caller frees it. */
char *fabric_dump(const struct fabric *fabric);
/* Frees both. */
void assert_same_fabric(struct fabric *a, struct fabric *b);
/* Compares a member of the fabric's report, as JSON. */
void assert_reported(const struct fabric *fabric, const char *key, const char *expected);
/* A NULL kind counts them all. */
int64_t oddity_count(const struct fabric *fabric, const char *kind);

#endif
