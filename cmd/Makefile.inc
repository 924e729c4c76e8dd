bin_PROGRAMS += bin/sharp_cmd
bin_sharp_cmd_SOURCES = cmd/main.c cmd/moment.c cmd/moment.h cmd/cli.c cmd/cli.h \
	cmd/table.c cmd/table.h cmd/verbs.h
bin_sharp_cmd_SOURCES += cmd/csv.c cmd/csv.h cmd/page.c cmd/page.h cmd/shown.c cmd/shown.h
bin_sharp_cmd_LDADD = cmd/setup/libsetup.la $(ALLOC_LIBS) common/libclient.la

include cmd/daemon/Makefile.inc
include cmd/fabric/Makefile.inc
include cmd/report/Makefile.inc
include cmd/setup/Makefile.inc
include cmd/trial/Makefile.inc
include cmd/used/Makefile.inc
include cmd/whatif/Makefile.inc
