# `make bench` builds and runs every program in EXTRA_PROGRAMS whose name begins with bin/bench_,
# whichever Makefile.inc adds it.
BENCHMARKS = $(filter bin/bench_%,$(EXTRA_PROGRAMS))
BENCH_COMMON = bench/bench.c bench/bench.h
BENCH_WORKLOAD = bench/first_fit.c bench/first_fit.h bench/workload.c bench/workload.h

EXTRA_PROGRAMS += bin/bench_place bin/bench_grants bin/bench_read
bin_bench_place_SOURCES = bench/place.c $(BENCH_COMMON) $(BENCH_WORKLOAD)
bin_bench_place_LDADD = $(POLICY_LIBS)
bin_bench_grants_SOURCES = bench/grants.c $(BENCH_COMMON) $(BENCH_WORKLOAD)
bin_bench_grants_LDADD = $(POLICY_LIBS)
bin_bench_read_SOURCES = bench/read.c $(BENCH_COMMON)
bin_bench_read_LDADD = $(FABRIC_LIBS)

EXTRA_PROGRAMS += bin/bench_used
bin_bench_used_SOURCES = bench/used.c $(BENCH_COMMON)
EXTRA_bin_bench_used_DEPENDENCIES = bin/sharp_cmd

EXTRA_PROGRAMS += bin/bench_daemon bin/fetch_storm
BENCH_DAEMON = bench/daemon_process.c bench/daemon_process.h
bin_bench_daemon_SOURCES = bench/daemon.c $(BENCH_COMMON) $(BENCH_DAEMON)
bin_bench_daemon_LDADD = $(FABRIC_LIBS) common/libwire.la $(SQLITE_LIBS) -lpthread
EXTRA_bin_bench_daemon_DEPENDENCIES = bin/sharp_am
EXTRA_PROGRAMS += bin/bench_report
bin_bench_report_SOURCES = bench/report.c $(BENCH_COMMON) $(BENCH_DAEMON)
bin_bench_report_LDADD = $(bin_bench_daemon_LDADD)
EXTRA_bin_bench_report_DEPENDENCIES = bin/sharp_am
EXTRA_PROGRAMS += bin/bench_scale
bin_bench_scale_SOURCES = bench/scale.c $(BENCH_COMMON) $(BENCH_DAEMON)
bin_bench_scale_LDADD = $(FABRIC_LIBS) common/libwire.la -lpthread
EXTRA_bin_bench_scale_DEPENDENCIES = bin/sharp_am bin/sharp_an bin/ufm_standin
bin_fetch_storm_SOURCES = bench/fetch_storm.c $(BENCH_COMMON)
bin_fetch_storm_LDADD = common/libclient.la common/libcommon.la -lpthread
EXTRA_LTLIBRARIES = bench/empty_plugin.la
bench_empty_plugin_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared -rpath /nowhere
CLEANFILES += $(EXTRA_LTLIBRARIES)
EXTRA_DIST += bench/collectives bench/collectives.c bench/launch.sh bench/profiler bench/run bench/steering.sh

# What bench/run is to run. For a part: make bench BENCH_COMMANDS=bin/bench_read
BENCH_COMMANDS = $(BENCHMARKS) '$(srcdir)/bench/profiler $(libdir)'
if HAVE_SLURM
BENCH_COMMANDS += $(srcdir)/bench/launch.sh $(srcdir)/bench/steering.sh \
	'$(srcdir)/bench/collectives $(prefix)'
endif

.PHONY: bench
bench: $(filter $(BENCHMARKS),$(BENCH_COMMANDS))
if HAVE_SLURM
	@test -x "$(bindir)/sharp_lab" || { echo "The benchmarks need make install."; exit 1; }
	@$(MAKE) -s bin/fetch_storm bench/empty_plugin.la
endif
	@PATH="$(bindir):$(sbindir):$$PATH" $(srcdir)/bench/run $(BENCH_COMMANDS)
