check_LTLIBRARIES += tests/unit/fabric/libsupport.la
tests_unit_fabric_libsupport_la_SOURCES = tests/unit/fabric/support.c tests/unit/fabric/support.h
tests_unit_fabric_libsupport_la_CFLAGS = $(TEST_CFLAGS)
FABRIC_TEST_LIBS = tests/unit/fabric/libsupport.la $(FABRIC_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_fabric_readers
bin_test_fabric_readers_SOURCES = tests/unit/fabric/test_readers.c
bin_test_fabric_readers_CFLAGS = $(TEST_CFLAGS)
bin_test_fabric_readers_LDADD = $(FABRIC_TEST_LIBS)

UNIT_TESTS += bin/test_fabric_hosts
bin_test_fabric_hosts_SOURCES = tests/unit/fabric/test_hosts.c
bin_test_fabric_hosts_CFLAGS = $(TEST_CFLAGS)
bin_test_fabric_hosts_LDADD = $(FABRIC_TEST_LIBS)

UNIT_TESTS += bin/test_fabric_generate
bin_test_fabric_generate_SOURCES = tests/unit/fabric/test_generate.c
bin_test_fabric_generate_CFLAGS = $(TEST_CFLAGS)
bin_test_fabric_generate_LDADD = $(FABRIC_TEST_LIBS)

UNIT_TESTS += bin/test_fabric_shape
bin_test_fabric_shape_SOURCES = tests/unit/fabric/test_shape.c
bin_test_fabric_shape_CFLAGS = $(TEST_CFLAGS)
bin_test_fabric_shape_LDADD = $(FABRIC_TEST_LIBS)

UNIT_TESTS += bin/test_fabric_topology
bin_test_fabric_topology_SOURCES = tests/unit/fabric/test_topology.c
bin_test_fabric_topology_CFLAGS = $(TEST_CFLAGS)
bin_test_fabric_topology_LDADD = $(FABRIC_TEST_LIBS)

UNIT_TESTS += bin/test_fabric_repairs
bin_test_fabric_repairs_SOURCES = tests/unit/fabric/test_repairs.c
bin_test_fabric_repairs_CFLAGS = $(TEST_CFLAGS)
bin_test_fabric_repairs_LDADD = $(FABRIC_TEST_LIBS)

UNIT_TESTS += bin/test_fabric_memory
bin_test_fabric_memory_SOURCES = tests/unit/fabric/test_memory.c
bin_test_fabric_memory_CFLAGS = $(TEST_CFLAGS)
bin_test_fabric_memory_LDADD = $(FABRIC_TEST_LIBS)
bin_test_fabric_memory_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=reallocarray,--wrap=strdup,--wrap=strndup
