UNIT_TESTS += bin/test_tenancy
bin_test_tenancy_SOURCES = tests/unit/rest/test_tenancy.c
bin_test_tenancy_CFLAGS = $(TEST_CFLAGS)
bin_test_tenancy_LDADD = $(CORE_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_rest_input
bin_test_rest_input_SOURCES = tests/unit/rest/test_input.c
bin_test_rest_input_CFLAGS = $(TEST_CFLAGS)
bin_test_rest_input_LDADD = am/rest/libinput.la common/libbase64.la $(FABRIC_LIBS) $(CMOCKA_LIBS)
