include tests/fuzz/Makefile.inc

# For tests/cli/faults.bats and limits_clients.bats.
check_LTLIBRARIES += bin/fuse.la
bin_fuse_la_SOURCES = tests/unit/core/fuse.c tests/unit/core/fuse.h
bin_fuse_la_CFLAGS = $(TEST_CFLAGS) -fno-builtin
bin_fuse_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

check_PROGRAMS += bin/faults bin/flood
bin_faults_SOURCES = tests/unit/core/faults.c tests/unit/core/victim.c tests/unit/core/victim.h
bin_faults_LDADD = am/store/libstore.la $(CORE_LIBS) common/libwire.la common/libcommon.la
bin_flood_SOURCES = tests/unit/core/flood.c
bin_flood_LDADD = common/libwire.la common/libcommon.la

UNIT_TESTS += bin/test_core_turns
bin_test_core_turns_SOURCES = tests/unit/core/test_turns.c am/server/throttle.c
bin_test_core_turns_CFLAGS = $(TEST_CFLAGS)
bin_test_core_turns_LDADD = $(CORE_LIBS) $(CMOCKA_LIBS)
