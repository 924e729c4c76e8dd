UNIT_TESTS += bin/test_telemetry_usage
bin_test_telemetry_usage_SOURCES = tests/unit/telemetry/test_usage.c
bin_test_telemetry_usage_CFLAGS = $(TEST_CFLAGS)
bin_test_telemetry_usage_LDADD = am/report/libreport.la $(CORE_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_telemetry_output
bin_test_telemetry_output_SOURCES = tests/unit/telemetry/test_output.c
bin_test_telemetry_output_CFLAGS = $(TEST_CFLAGS)
bin_test_telemetry_output_LDADD = am/report/libreport.la $(ALLOC_LIBS) $(CMOCKA_LIBS)
