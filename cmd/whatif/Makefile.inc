bin_sharp_cmd_SOURCES += cmd/whatif/lines.c cmd/whatif/lines.h cmd/whatif/plan.c \
	cmd/whatif/planner.c cmd/whatif/planner.h cmd/whatif/verbs.c cmd/whatif/whatif.h
