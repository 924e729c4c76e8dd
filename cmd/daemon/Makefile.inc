bin_sharp_cmd_SOURCES += \
	cmd/daemon/backup.c cmd/daemon/daemon_verbs.h cmd/daemon/doctor.c cmd/daemon/env.c \
	cmd/daemon/drain.c \
	cmd/daemon/history.c cmd/daemon/jobs.c cmd/daemon/mode.c cmd/daemon/suggest.c \
	cmd/daemon/job_id.c cmd/daemon/job_id.h cmd/daemon/slurm_job.c cmd/daemon/slurm_job.h \
	cmd/daemon/tenants.c cmd/daemon/verbs.c cmd/daemon/why.c
