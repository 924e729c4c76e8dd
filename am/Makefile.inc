noinst_LTLIBRARIES += am/core/libcore.la
am_core_libcore_la_SOURCES = \
	am/core/core.c am/core/core.h am/core/private.h am/core/seams.h \
	am/core/admit.c am/core/admit.h am/core/events.c am/core/refit.c \
	am/core/grant.c am/core/grant_record.c \
	am/core/counters.h am/core/history.c am/core/history.h am/core/usage.c am/core/usage.h \
	am/core/job.c am/core/job_record.c \
	am/core/journal.c am/core/journal.h \
	am/core/overrides.c am/core/overrides.h \
	am/core/reserve.c am/core/waiter.c
CORE_LIBS = am/core/libcore.la $(TENANCY_LIBS) $(ALLOC_LIBS)

noinst_LTLIBRARIES += am/store/libstore.la
am_store_libstore_la_SOURCES = am/store/state_file.c am/store/state_file.h
am_store_libstore_la_LIBADD = $(SQLITE_LIBS)

sbin_PROGRAMS += bin/sharp_am
bin_sharp_am_SOURCES = \
	am/driver/driver.c am/driver/driver.h \
	am/server/call.c am/server/connection.c am/server/connection.h am/server/crowd.c \
	am/server/listener.c am/server/server.h \
	am/server/daemon.c am/server/daemon.h \
	am/server/host.c am/server/host.h \
	am/server/main.c \
	am/server/operations.c am/server/operations.h \
	am/server/ops_application.c am/server/ops_job.c am/server/ops_watch.c \
	am/server/reload.c am/server/reload.h am/server/service.c am/server/service.h \
	am/server/throttle.c am/server/throttle.h \
	am/server/verdict.c am/server/verdict.h \
	am/server/views.c am/server/views.h \
	am/server/worker.c am/server/worker.h
bin_sharp_am_LDADD = am/store/libstore.la $(CORE_LIBS) common/libclient.la common/libproof.la \
	$(EVENT_LIBS) -lpthread

include am/driver/soft/Makefile.inc
include am/driver/ufm/Makefile.inc
include am/live/Makefile.inc
include am/rest/Makefile.inc
include am/tenancy/Makefile.inc
include am/telemetry/Makefile.inc
