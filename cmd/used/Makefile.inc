bin_sharp_cmd_SOURCES += \
	cmd/used/evidence.c cmd/used/evidence.h cmd/used/outcome.c cmd/used/outcome.h \
	cmd/used/reader.c cmd/used/reader.h cmd/used/used.c cmd/used/wording.c cmd/used/wording.h
