check_LTLIBRARIES += tests/unit/alloc/libworld.la
tests_unit_alloc_libworld_la_SOURCES = tests/unit/alloc/checker.c tests/unit/alloc/checker.h \
	tests/unit/alloc/oracle.c tests/unit/alloc/world.c tests/unit/alloc/world.h
tests_unit_alloc_libworld_la_CFLAGS = $(TEST_CFLAGS)
ALLOC_TEST_LIBS = tests/unit/alloc/libworld.la $(POLICY_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_alloc_exact
bin_test_alloc_exact_SOURCES = tests/unit/alloc/test_exact.c
bin_test_alloc_exact_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_exact_LDADD = $(ALLOC_TEST_LIBS)

UNIT_TESTS += bin/test_alloc_holders
bin_test_alloc_holders_SOURCES = tests/unit/alloc/test_holders.c
bin_test_alloc_holders_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_holders_LDADD = $(ALLOC_TEST_LIBS)

UNIT_TESTS += bin/test_alloc_holdings
bin_test_alloc_holdings_SOURCES = tests/unit/alloc/test_holdings.c
bin_test_alloc_holdings_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_holdings_LDADD = $(ALLOC_TEST_LIBS)

UNIT_TESTS += bin/test_alloc_memory
bin_test_alloc_memory_SOURCES = tests/unit/alloc/test_memory.c
bin_test_alloc_memory_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_memory_LDADD = $(ALLOC_TEST_LIBS)
bin_test_alloc_memory_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup,--wrap=strndup

UNIT_TESTS += bin/test_alloc_properties
bin_test_alloc_properties_SOURCES = tests/unit/alloc/test_properties.c
bin_test_alloc_properties_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_properties_LDADD = $(ALLOC_TEST_LIBS)

UNIT_TESTS += bin/test_alloc_refusals
bin_test_alloc_refusals_SOURCES = tests/unit/alloc/test_refusals.c
bin_test_alloc_refusals_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_refusals_LDADD = $(ALLOC_TEST_LIBS)

UNIT_TESTS += bin/test_alloc_trees
bin_test_alloc_trees_SOURCES = tests/unit/alloc/test_trees.c
bin_test_alloc_trees_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_trees_LDADD = $(ALLOC_TEST_LIBS)

UNIT_TESTS += bin/test_alloc_policy
bin_test_alloc_policy_SOURCES = tests/unit/alloc/test_policy.c
bin_test_alloc_policy_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_policy_LDADD = $(ALLOC_TEST_LIBS)

UNIT_TESTS += bin/test_alloc_drains
bin_test_alloc_drains_SOURCES = tests/unit/alloc/test_drains.c
bin_test_alloc_drains_CFLAGS = $(TEST_CFLAGS)
bin_test_alloc_drains_LDADD = $(ALLOC_TEST_LIBS)
