# The scheduler plugin is under GPL-2.0-or-later, as Slurm is. libsteer needs no Slurm headers.
noinst_LTLIBRARIES += steer/libsteer.la
steer_libsteer_la_SOURCES = \
	steer/deadline.c steer/deadline.h steer/decide.c steer/decide.h steer/deferral.c \
	steer/deferral.h steer/events.c steer/ledger.c steer/ledger.h steer/link.c steer/model.c \
	steer/model.h steer/nodes.c steer/nodes.h steer/plan.c steer/preempt.c steer/private.h \
	steer/question.c steer/question.h steer/search.c steer/search.h steer/steering.h \
	steer/waiting.c steer/waiting.h
STEER_LIBS = steer/libsteer.la spank/libsite.la common/libclient.la $(POLICY_LIBS) -lpthread

EXTRA_DIST += steer/COPYING steer/exports.map

steerdir = $(pkglibdir)/steer

if HAVE_SLURM_SOURCE
steer_LTLIBRARIES = steer/sharp_steer.la
steer_sharp_steer_la_SOURCES = \
	steer/slurm/controller.c steer/slurm/controller.h steer/slurm/select_cons_tres.c
steer_sharp_steer_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_SOURCE_CFLAGS)
steer_sharp_steer_la_LIBADD = $(STEER_LIBS) -ldl
# Its threads never end, so it is never unloaded. The stock plugin has symbols that only slurmctld
# defines, so both must be bound lazily.
steer_sharp_steer_la_LDFLAGS = -module -avoid-version -shared -Wl,-z,relro,-z,lazy,-z,nodelete \
	-Wl,--version-script=$(srcdir)/steer/exports.map \
	-Wl,--push-state,--no-as-needed,$(SLURM_PLUGIN_DIR)/select_cons_tres.so,--pop-state \
	-Wl,-rpath,$(SLURM_PLUGIN_DIR)

# Only the link has the stock plugin's name: a library of that name would depend on itself.
install-data-hook:
	ln -sf sharp_steer.so "$(DESTDIR)$(steerdir)/select_cons_tres.so"

uninstall-local:
	rm -f "$(DESTDIR)$(steerdir)/select_cons_tres.so"
endif
