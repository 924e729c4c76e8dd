bin_sharp_cmd_SOURCES += \
	cmd/fabric/generate.c cmd/fabric/verbs.c cmd/fabric/verbs.h
