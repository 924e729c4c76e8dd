bin_sharp_cmd_SOURCES += cmd/whatif/verbs.c
