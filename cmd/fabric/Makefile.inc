bin_sharp_cmd_SOURCES += cmd/fabric/verbs.c
