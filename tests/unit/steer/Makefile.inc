UNIT_TESTS += bin/test_steer
bin_test_steer_SOURCES = tests/unit/steer/rig.c tests/unit/steer/rig.h tests/unit/steer/test_steer.c
bin_test_steer_CFLAGS = $(TEST_CFLAGS)
bin_test_steer_LDADD = $(STEER_LIBS) $(CMOCKA_LIBS)
EXTRA_bin_test_steer_DEPENDENCIES = bin/sharp_am$(EXEEXT)
