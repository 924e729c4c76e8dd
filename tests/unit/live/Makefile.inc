UNIT_TESTS += bin/test_live_tracker
bin_test_live_tracker_SOURCES = tests/unit/live/test_tracker.c
bin_test_live_tracker_CFLAGS = $(TEST_CFLAGS)
bin_test_live_tracker_LDADD = $(LIVE_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += bin/test_live_texts
bin_test_live_texts_SOURCES = tests/unit/live/test_texts.c
bin_test_live_texts_CFLAGS = $(TEST_CFLAGS)
bin_test_live_texts_LDADD = $(RDMA_LIBS) common/libwire.la model/fabric/libdiscover.la \
	$(FABRIC_TEST_LIBS)

if HAVE_RDMA
UNIT_TESTS += bin/test_live_ports
bin_test_live_ports_SOURCES = tests/unit/live/test_ports.c
bin_test_live_ports_CFLAGS = $(TEST_CFLAGS)
bin_test_live_ports_LDADD = $(RDMA_LIBS) common/libwire.la common/libcommon.la $(CMOCKA_LIBS)
bin_test_live_ports_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=load_umad,--wrap=opendir
endif
