UNIT_TESTS += bin/test_soft_reduce
bin_test_soft_reduce_SOURCES = tests/unit/soft/test_reduce.c
bin_test_soft_reduce_CFLAGS = $(TEST_CFLAGS)
bin_test_soft_reduce_LDADD = $(AN_LIBS) $(CMOCKA_LIBS) -lm

UNIT_TESTS += bin/test_soft_control
bin_test_soft_control_SOURCES = tests/unit/soft/test_control.c
bin_test_soft_control_CFLAGS = $(TEST_CFLAGS)
bin_test_soft_control_LDADD = $(AN_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_soft_collectives
bin_test_soft_collectives_SOURCES = \
	tests/unit/soft/test_collectives.c tests/unit/soft/rig.c tests/unit/soft/rig.h
bin_test_soft_collectives_CFLAGS = $(TEST_CFLAGS)
bin_test_soft_collectives_LDADD = libsharp/libslurm-sharp.la $(AN_LIBS) $(CMOCKA_LIBS) -lpthread

UNIT_TESTS += bin/test_soft_coll
bin_test_soft_coll_SOURCES = tests/unit/soft/test_coll.c
bin_test_soft_coll_CFLAGS = $(TEST_CFLAGS)
bin_test_soft_coll_LDADD = libsharp/coll/libsharp_coll.la $(CMOCKA_LIBS)

check_PROGRAMS += bin/soft_soak
bin_soft_soak_SOURCES = tests/unit/soft/soak.c
bin_soft_soak_LDADD = libsharp/libslurm-sharp.la
