noinst_LTLIBRARIES += am/libsettings.la
am_libsettings_la_SOURCES = am/settings.c am/settings.def am/settings.h

noinst_LTLIBRARIES += am/loop/libloop.la
am_loop_libloop_la_SOURCES = \
	am/loop/completion.h am/loop/file_watch.c am/loop/file_watch.h am/loop/log_writer.c \
	am/loop/log_writer.h am/loop/timer.h am/loop/worker.c am/loop/worker.h
am_loop_libloop_la_LIBADD = $(EVENT_LIBS) -lpthread

sbin_PROGRAMS += bin/sharp_am
bin_sharp_am_SOURCES = \
	am/daemon/daemon.c am/daemon/daemon.h am/daemon/main.c am/daemon/reload.c am/daemon/reload.h \
	am/daemon/readiness.c am/daemon/readiness.h am/daemon/runtime.c am/daemon/runtime.h \
	am/daemon/unit.c am/daemon/unit.h am/driver/driver.c am/driver/driver.h
bin_sharp_am_LDADD = am/report/libreport.la am/store/libstore.la $(CORE_LIBS) pages/libpages.la \
	common/libcms.la common/libclient.la common/libproof.la $(EVENT_LIBS) -lpthread

include am/core/Makefile.inc
include am/store/Makefile.inc
include am/driver/soft/Makefile.inc
include am/driver/ufm/Makefile.inc
include am/live/Makefile.inc
include am/report/Makefile.inc
include am/server/Makefile.inc
include am/rest/Makefile.inc
