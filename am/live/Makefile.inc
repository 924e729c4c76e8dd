noinst_LTLIBRARIES += am/live/liblive.la
am_live_liblive_la_SOURCES = \
	am/live/change.c am/live/change.h \
	am/live/opensm.c am/live/opensm.h \
	am/live/source.c am/live/source.h \
	am/live/tracker.c am/live/tracker.h
LIVE_LIBS = am/live/liblive.la am/libsettings.la model/fabric/libdiscover.la $(POLICY_LIBS)

bin_sharp_am_SOURCES += \
	am/live/announce.c am/live/announce.h \
	am/live/live.c am/live/live.h
bin_sharp_am_LDADD += $(RDMA_LIBS) common/libwire.la $(LIVE_LIBS) $(UFM_LIBS)

if HAVE_RDMA
sbin_PROGRAMS += bin/sharp_discover
bin_sharp_discover_SOURCES = am/live/discover/main.c am/live/discover/walk.c am/live/discover/walk.h
bin_sharp_discover_LDADD = $(RDMA_LIBS) common/libwire.la $(LIVE_LIBS)
endif
