PAGE_FILES = pages/style.css pages/common.js pages/status.html pages/status.js pages/map.js \
	pages/lists.js pages/report.html pages/report.js
PAGE_FILES += pages/worth.js pages/period.html pages/period.css pages/period.js
EXTRA_DIST += $(PAGE_FILES) pages/embed tests/browser
CLEANFILES += pages/embedded.c

noinst_LTLIBRARIES += pages/libpages.la
pages_libpages_la_SOURCES = pages/pages.h
nodist_pages_libpages_la_SOURCES = pages/embedded.c

pages/embedded.c: $(PAGE_FILES) pages/embed
	$(AM_V_GEN)$(MKDIR_P) pages && (cd $(srcdir) && $(SHELL) pages/embed $(PAGE_FILES)) >$@.new && \
		mv $@.new $@
