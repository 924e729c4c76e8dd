bin_sharp_cmd_SOURCES += \
	cmd/used/causes.c cmd/used/causes.h cmd/used/evidence.c cmd/used/evidence.h \
	cmd/used/findings.c cmd/used/findings.h cmd/used/outcome.c cmd/used/outcome.h \
	cmd/used/programs.c cmd/used/programs.h \
	cmd/used/reader.c cmd/used/reader.h cmd/used/setup.c cmd/used/setup.h cmd/used/used.c \
	cmd/used/wording.c cmd/used/wording.h
