EXTRA_DIST += packaging/build-deb packaging/build-rpm packaging/build-steer \
	packaging/completion.bash packaging/debian \
	packaging/localstatedir.conf.in packaging/slurm-sharp-an.service.in packaging/slurm-sharp.spec \
	tests/distribution

if INSTALL_UNITS
systemdsystemunit_DATA = slurm-conf/slurm-sharp-am.service \
	$(if $(filter %/sharp_an,$(sbin_PROGRAMS)),packaging/slurm-sharp-an.service)
if HAVE_SLURM
systemdsystemunit_DATA += slurm-conf/slurm-sharp-watch.service
endif
dropindir = $(systemdsystemunitdir)/slurm-sharp-am.service.d
dropin_DATA = $(if $(filter /var,$(localstatedir)),,packaging/localstatedir.conf)
endif

packaging/localstatedir.conf packaging/slurm-sharp-an.service: %: %.in Makefile
	$(FILL_IN)
CLEANFILES += packaging/localstatedir.conf packaging/slurm-sharp-an.service

sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = packaging/sysusers.d/slurm-sharp.conf
tmpfilesdir = $(prefix)/lib/tmpfiles.d
dist_tmpfiles_DATA = packaging/tmpfiles.d/slurm-sharp.conf
udevexampledir = $(pkgdatadir)/slurm-conf
dist_udevexample_DATA = packaging/70-slurm-sharp-umad.rules

# Bash loads a completion by its command's name, so each program gets a file that names it.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = $(addprefix packaging/completions/$(PROGRAM_PREFIX), \
	$(filter-out sharp_hook,$(notdir $(USER_COMMANDS) $(SYSTEM_COMMANDS))))
packaging/completions/%: packaging/completion.bash model/settings.def
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    keys=$$(sed -n 's/^SETTING(\([a-z0-9_]*\),.*/\1=/p' $(srcdir)/model/settings.def | tr '\n' ' ') && \
	    { sed "s/[@]MODEL_KEYS[@]/$$keys/" $<; echo; echo 'complete -F _slurm_sharp $*'; } >$@
CLEANFILES += $(completion_DATA)

# Both build from the tarball, into packages/.
.PHONY: deb rpm
deb rpm: dist-gzip
	$(srcdir)/packaging/build-$@ $(distdir).tar.gz packages $(filter-out /usr,$(SLURM_PREFIX))

# Or "make dist" would compile bench/collectives.c, if that is newer, over the script of that name.
%: %.c
%: %.o
