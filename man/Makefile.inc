# NAME.scd is the prose. scdoc makes NAME.roff of it, which the tarball carries, and man/fill adds
# what the programs and headers say of themselves.
PAGE_TEXTS = \
	man/libsharp.3.scd man/sharp_am.8.scd man/sharp_am.cfg.5.scd man/sharp_an.8.scd \
	man/sharp_benchmark.1.scd man/sharp_cmd.1.scd man/sharp_discover.8.scd man/sharp_hello.1.scd \
	man/sharp_hook.8.scd man/sharp_lab.1.scd man/sharp_slurm.8.scd man/sharp_slurm.conf.5.scd \
	man/slurm-sharp.7.scd man/spank_sharp.8.scd
EXTRA_DIST += $(PAGE_TEXTS) man/fill man/header.awk man/help.awk man/roff.awk man/settings.awk \
	man/tidy.awk

USER_COMMANDS = $(bin_PROGRAMS) $(bin_SCRIPTS)
SYSTEM_COMMANDS = $(sbin_PROGRAMS) $(slurmexec_PROGRAMS)
PAGE_INTERFACE = $(filter %/sharp.h,$(pkginclude_HEADERS)) \
	$(filter-out %/sharp.h,$(pkginclude_HEADERS)) $(filter %/sharp_coll.h,$(collinclude_HEADERS))
# $(call pages_of,PROGRAMS,SECTION)
pages_of = $(filter $(PAGE_TEXTS:.scd=),$(patsubst %,man/%.$2,$(notdir $1)))

if HAVE_MANUAL
man1_MANS = $(call pages_of,$(USER_COMMANDS),1)
man3_MANS = man/libsharp.3
man5_MANS = man/sharp_am.cfg.5
man7_MANS = man/slurm-sharp.7
man8_MANS = $(call pages_of,$(SYSTEM_COMMANDS),8)
if HAVE_SLURM
man5_MANS += man/sharp_slurm.conf.5
man8_MANS += man/spank_sharp.8
endif
EXTRA_DIST += $(PAGE_TEXTS:.scd=.roff)
endif

if HAVE_SCDOC
man/%.roff: man/%.scd
	$(AM_V_GEN)$(MKDIR_P) man && $(SCDOC) <$< >$@.new && mv $@.new $@
endif
MAINTAINERCLEANFILES = $(PAGE_TEXTS:.scd=.roff)

$(PAGE_TEXTS:.scd=): %: %.roff Makefile man/fill man/header.awk man/help.awk man/roff.awk \
		man/settings.awk man/tidy.awk $(USER_COMMANDS) $(SYSTEM_COMMANDS) $(PAGE_INTERFACE)
	$(FILL_IN).in && sed -e 's|@docdir[@]|$(docdir)|g' $@.in | \
		AWK='$(AWK)' bash $(srcdir)/man/fill $(srcdir) $(PAGE_INTERFACE) >$@.new && \
		rm $@.in && mv $@.new $@
CLEANFILES += $(PAGE_TEXTS:.scd=)

# The guides that the pages point to.
doc_DATA = $(wildcard $(srcdir)/docs/*.*)
docimagesdir = $(docdir)/images
docimages_DATA = $(wildcard $(srcdir)/docs/images/*)
