# The parts that need no Slurm headers.
noinst_LTLIBRARIES += spank/libsite.la
spank_libsite_la_SOURCES = \
	spank/ask.c spank/ask.h \
	spank/environment.c spank/environment.h \
	spank/gpu_rails.c spank/gpu_rails.h \
	spank/nccl_conf.c spank/nccl_conf.h \
	spank/hooks.c spank/hooks.h \
	spank/job.c spank/job.h \
	spank/record.c spank/record.h \
	spank/site.c spank/site.def spank/site.h \
	spank/tally_note.c spank/tally_note.h \
	spank/text.h \
	spank/verdict.c spank/verdict.h
SITE_LIBS = spank/libsite.la common/libclient.la common/libcommon.la

EXTRA_DIST += spank/plugin/exports.map

if HAVE_SLURM
noinst_LTLIBRARIES += spank/libcontroller.la
spank_libcontroller_la_SOURCES = \
	spank/admit.c spank/admit.h spank/cluster.c spank/controller.c spank/controller.h \
	spank/libslurm.h

# The plugin links no libslurm: the process that loads it has its own.
slurmexec_LTLIBRARIES = spank/spank_sharp.la
spank_spank_sharp_la_SOURCES = \
	spank/plugin/entry.c spank/plugin/launch.c spank/plugin/node.c spank/plugin/plugin.h \
	spank/plugin/measure.c \
	spank/plugin/options.c spank/plugin/reporter.c spank/plugin/reporter.h \
	spank/plugin/step.c spank/plugin/submit.c
spank_spank_sharp_la_LIBADD = spank/libcontroller.la $(SITE_LIBS) -ldl
spank_spank_sharp_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared \
	-Wl,--version-script=$(srcdir)/spank/plugin/exports.map

# What a client needs only under auth/slurm.
slurmexec_LTLIBRARIES += spank/sharp_cms.la
spank_sharp_cms_la_SOURCES =
spank_sharp_cms_la_LIBADD = common/libcms.la common/libwire.la common/libcommon.la
spank_sharp_cms_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared

slurmexec_PROGRAMS = bin/sharp_slurm
bin_sharp_slurm_SOURCES = \
	spank/facts/facts.c spank/facts/facts.h spank/facts/nvlink.c spank/facts/nvlink.h \
	common/nvml.h spank/facts/pci.c spank/facts/pci.h \
	spank/facts/report.c spank/facts/report.h spank/facts/tallies.c spank/facts/tallies.h \
	spank/sharp_slurm/accounts.c spank/sharp_slurm/accounts.h \
	spank/sharp_slurm/doctor.c spank/sharp_slurm/env.c \
	spank/sharp_slurm/expect.c spank/sharp_slurm/expect.h \
	spank/sharp_slurm/main.c spank/sharp_slurm/recorder.c spank/sharp_slurm/recorder.h \
	spank/sharp_slurm/reserve.c spank/sharp_slurm/reserve.h \
	spank/sharp_slurm/roll.c spank/sharp_slurm/roll.h \
	spank/sharp_slurm/verbs.h spank/sharp_slurm/watch.c
bin_sharp_slurm_LDADD = spank/libcontroller.la $(SITE_LIBS) $(SLURM_LIBS) -lpthread -ldl

sbin_PROGRAMS += bin/sharp_hook
bin_sharp_hook_SOURCES = spank/hook.c
bin_sharp_hook_LDADD = $(SITE_LIBS)

install-exec-hook:
	$(MKDIR_P) "$(DESTDIR)$(sbindir)"
	ln -sfr "$(DESTDIR)$(slurmexecdir)/$(PROGRAM_PREFIX)sharp_slurm" "$(DESTDIR)$(sbindir)/"

uninstall-hook:
	rm -f "$(DESTDIR)$(sbindir)/$(PROGRAM_PREFIX)sharp_slurm"
endif
