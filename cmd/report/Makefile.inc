bin_sharp_cmd_SOURCES += cmd/report/digest.c cmd/report/digest.h cmd/report/print.c \
	cmd/report/print.h cmd/report/report.c cmd/report/sentences.c cmd/report/sentences.h
