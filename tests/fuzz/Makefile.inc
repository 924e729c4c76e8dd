check_LTLIBRARIES += tests/fuzz/libtargets.la
tests_fuzz_libtargets_la_SOURCES = \
	tests/fuzz/daemon.c tests/fuzz/files.c tests/fuzz/fuzz.c tests/fuzz/fuzz.h tests/fuzz/rails.c \
	tests/fuzz/rig.c tests/fuzz/rig.h tests/fuzz/sockets.c tests/fuzz/state.c tests/fuzz/survey.c \
	tests/fuzz/targets.def tests/fuzz/texts.c tests/fuzz/whatif.c

# sharp_an and the wire's client have two names in common, and meet only here.
check_LTLIBRARIES += tests/fuzz/libnode.la
tests_fuzz_libnode_la_SOURCES = tests/fuzz/node.c soft/an/control.c soft/an/group.c soft/an/join.c soft/an/link.c \
	soft/an/packet.c soft/an/parts.c soft/an/settings.c soft/an/traps.c
tests_fuzz_libnode_la_CPPFLAGS = $(AM_CPPFLAGS) -Dlink_close=an_link_close -Dlink_send=an_link_send

# The programs' own objects, without those that rig.c stands in for.
FUZZ_OBJECTS = \
	$(filter-out $(addprefix am/,daemon/% server/listener.o server/connection.o live/%), $(bin_sharp_am_OBJECTS)) \
	cmd/moment.o $(addprefix cmd/whatif/,align.o swf.o lines.o offline.o planner.o trace.o) \
	$(addprefix cmd/used/,causes.o evidence.o findings.o outcome.o programs.o reader.o setup.o wording.o) steer/model.lo \
	steer/nodes.lo \
	$(filter libsharp/%,$(libsharp_libslurm_sharp_la_OBJECTS))
FUZZ_LIBS = tests/fuzz/libtargets.la $(FUZZ_OBJECTS) spank/libsite.la tests/fuzz/libnode.la \
	$(bin_sharp_am_LDADD)
FUZZ_NEEDS = $(filter %.o %.lo %.la,$(FUZZ_LIBS))
FUZZ_LINK_OPTIONS = $(AM_LDFLAGS) -Wl,--wrap=recvmsg,--wrap=send,--wrap=sendmsg

UNIT_TESTS += bin/test_fuzz_seeds
bin_test_fuzz_seeds_SOURCES = tests/fuzz/seeds.c
bin_test_fuzz_seeds_CFLAGS = $(TEST_CFLAGS)
bin_test_fuzz_seeds_LDFLAGS = $(FUZZ_LINK_OPTIONS)
bin_test_fuzz_seeds_LDADD = $(FUZZ_LIBS) $(CMOCKA_LIBS)
bin_test_fuzz_seeds_DEPENDENCIES = $(FUZZ_NEEDS)

# For tests/long/fuzz; it needs clang.
EXTRA_PROGRAMS += bin/fuzzer
bin_fuzzer_SOURCES = tests/fuzz/libfuzzer.c tests/fuzz/mutate.c
bin_fuzzer_LDFLAGS = $(FUZZ_LINK_OPTIONS) -XCClinker -fsanitize=fuzzer
bin_fuzzer_LDADD = $(FUZZ_LIBS)
bin_fuzzer_DEPENDENCIES = $(FUZZ_NEEDS)
# Not EXTRA_DIST, which would leave them out where there is no cmocka.
EXTRA_bin_fuzzer_SOURCES = tests/fuzz/seeds
