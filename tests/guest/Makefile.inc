# Probes for the tests of real RDMA and MADs: in the guest, and on ibsim.
EXTRA_DIST += $(srcdir)/tests/guest/*.bats tests/guest/boot tests/guest/guest.bash

check_PROGRAMS += bin/rdma_probe
bin_rdma_probe_SOURCES = tests/guest/rdma_probe.c
bin_rdma_probe_LDADD = $(RDMA_LIBS) $(SITE_LIBS)

check_LTLIBRARIES += bin/mad_spy.la
bin_mad_spy_la_SOURCES = tests/guest/mad_spy.c
bin_mad_spy_la_LIBADD = $(RDMA_SYSTEM_LIBS)
bin_mad_spy_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared -rpath /nowhere
