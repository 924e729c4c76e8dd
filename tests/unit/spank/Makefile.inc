UNIT_TESTS += bin/test_spank
bin_test_spank_SOURCES = tests/unit/spank/test_spank.c
bin_test_spank_CFLAGS = $(TEST_CFLAGS)
bin_test_spank_LDADD = $(SITE_LIBS) $(CMOCKA_LIBS)
