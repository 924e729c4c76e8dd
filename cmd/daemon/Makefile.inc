bin_sharp_cmd_SOURCES += cmd/daemon/verbs.c
