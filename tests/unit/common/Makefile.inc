UNIT_TESTS += bin/test_common_text
bin_test_common_text_SOURCES = tests/unit/common/test_text.c
bin_test_common_text_CFLAGS = $(TEST_CFLAGS)
bin_test_common_text_LDADD = common/libwire.la common/libcommon.la $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_common_settings
bin_test_common_settings_SOURCES = tests/unit/common/test_settings.c
bin_test_common_settings_CFLAGS = $(TEST_CFLAGS)
bin_test_common_settings_LDADD = am/libsettings.la model/libsettings.la common/libcommon.la \
	$(CMOCKA_LIBS)

UNIT_TESTS += bin/test_common_child
bin_test_common_child_SOURCES = tests/unit/common/test_child.c
bin_test_common_child_CFLAGS = $(TEST_CFLAGS)
bin_test_common_child_LDADD = common/libcommon.la $(CMOCKA_LIBS)
