UNIT_TESTS += bin/test_ufm_readers
bin_test_ufm_readers_SOURCES = tests/unit/ufm/test_readers.c
bin_test_ufm_readers_CFLAGS = $(TEST_CFLAGS)
bin_test_ufm_readers_LDADD = $(UFM_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_ufm_plans
bin_test_ufm_plans_SOURCES = tests/unit/ufm/test_plans.c
bin_test_ufm_plans_CFLAGS = $(TEST_CFLAGS)
bin_test_ufm_plans_LDADD = $(UFM_LIBS) $(CMOCKA_LIBS)
