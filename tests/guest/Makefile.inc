EXTRA_DIST += $(srcdir)/tests/guest/*.bats tests/guest/boot tests/guest/guest.bash \
	tests/long/rdma-guest

check_PROGRAMS += bin/rdma_probe
bin_rdma_probe_SOURCES = tests/guest/rdma_probe.c
bin_rdma_probe_LDADD = $(RDMA_LIBS) common/libcommon.la
