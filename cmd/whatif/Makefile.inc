bin_sharp_cmd_SOURCES += cmd/whatif/align.c cmd/whatif/align.h cmd/whatif/swf.c \
	cmd/whatif/backfill.c cmd/whatif/calendar.c cmd/whatif/calendar.h cmd/whatif/cluster.h \
	cmd/whatif/lines.c \
	cmd/whatif/lines.h cmd/whatif/offline.c cmd/whatif/offline.h \
	cmd/whatif/plan.c cmd/whatif/planner.c cmd/whatif/planner.h \
	cmd/whatif/pool.c cmd/whatif/pool.h cmd/whatif/progress.c cmd/whatif/progress.h \
	cmd/whatif/replay.c cmd/whatif/simulate.c cmd/whatif/simulate.h cmd/whatif/summary.c \
	cmd/whatif/summary.h cmd/whatif/summary_print.c cmd/whatif/trace.c cmd/whatif/trace.h \
	cmd/whatif/verbs.c cmd/whatif/whatif.h cmd/whatif/worth.c cmd/whatif/worth.h

bin_sharp_cmd_SOURCES += cmd/whatif/draw.c cmd/whatif/picture.c cmd/whatif/picture.h \
	cmd/whatif/picture_dot.c cmd/whatif/picture_svg.c cmd/whatif/report.c cmd/whatif/report.h \
	cmd/whatif/timeline.c cmd/whatif/timeline.h
bin_sharp_cmd_LDADD += $(POLICY_LIBS) pages/libpages.la
