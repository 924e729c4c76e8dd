bin_sharp_am_SOURCES += \
	am/server/connection.c am/server/listener.c am/server/operations.c \
	am/server/operations.h am/server/ops_application.c am/server/ops_job.c \
	am/server/ops_drain.c am/server/ops_trial.c \
	am/server/ops_expect.c am/server/ops_steer.c am/server/ops_watch.c am/server/session.c \
	am/server/ops_measure.c am/server/ops_node.c am/server/ops_report.c \
	am/server/session.h am/server/server.h am/server/throttle.c \
	am/server/throttle.h
