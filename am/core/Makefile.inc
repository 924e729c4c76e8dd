noinst_LTLIBRARIES += am/core/libcore.la
am_core_libcore_la_SOURCES = \
	am/core/accounts.c am/core/core.c am/core/core.h am/core/counters.h am/core/events.c \
	am/core/drains.c am/core/drains.h am/core/trials.c am/core/trials.h \
	am/core/fabric_change.c am/core/grant.c am/core/history.c am/core/history.h \
	am/core/job.c am/core/journal.c am/core/journal.h am/core/overrides.c am/core/private.h \
	am/core/former_accounts.c am/core/former_accounts.h \
	am/core/measure.c am/core/measure.h \
	am/core/books.c am/core/books.h am/core/books_import.c am/core/charge.c am/core/charge.h \
	am/core/nodes.c am/core/nodes.h \
	am/core/queue.c am/core/search.c am/core/search.h am/core/turns.c \
	am/core/presence.c am/core/presence.h am/core/reserve.c am/core/seams.h am/core/shrink.c am/core/tenants.c \
	am/core/agreement.c am/core/agreement.h am/core/usage.c am/core/usage.h am/core/waiter.c
CORE_LIBS = am/core/libcore.la am/libsettings.la common/libproof.la $(POLICY_LIBS)
