check_LTLIBRARIES += tests/sim/libsim.la
tests_sim_libsim_la_SOURCES = \
	tests/sim/books.c \
	tests/sim/fakes.c tests/sim/invariants.c tests/sim/slurm.c tests/sim/sim.h tests/sim/world.c
tests_sim_libsim_la_CFLAGS = $(TEST_CFLAGS)

UNIT_TESTS += bin/simulate
bin_simulate_SOURCES = tests/sim/main.c
bin_simulate_CFLAGS = $(TEST_CFLAGS)
bin_simulate_LDADD = tests/sim/libsim.la $(CORE_LIBS)

# The simulation as $(PLANTED).run, with $(PLANTED).c in place of the core's file that it copies.
planted: $(bin_simulate_OBJECTS) $(bin_simulate_DEPENDENCIES)
	$(COMPILE) -w -O0 -g0 -c -o $(PLANTED).o $(PLANTED).c
	$(LIBTOOL) --quiet --tag=CC --mode=link $(CC) $(CFLAGS) $(LDFLAGS) -o $(PLANTED).run \
		$(PLANTED).o $(bin_simulate_OBJECTS) $(bin_simulate_LDADD)
.PHONY: planted
