bin_sharp_cmd_SOURCES += \
	cmd/trial/judge.c cmd/trial/judge.h cmd/trial/print.c cmd/trial/print.h \
	cmd/trial/runs.c cmd/trial/runs.h cmd/trial/slurm.c cmd/trial/slurm.h \
	cmd/trial/sweep.c cmd/trial/sweep.h cmd/trial/tell.c cmd/trial/tell.h cmd/trial/trial.c
