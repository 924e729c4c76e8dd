noinst_LTLIBRARIES += am/report/libreport.la
am_report_libreport_la_SOURCES = \
	am/report/metrics.c am/report/metrics.h am/report/request.c am/report/request.h \
	am/report/drains.c am/report/drains.h am/report/trials.c am/report/trials.h \
	am/report/period.c am/report/period.h \
	am/report/switches.c am/report/telemetry.c am/report/tenants.c am/report/usage.c \
	am/report/verdict.c am/report/verdict.h am/report/views.c am/report/views.h

bin_sharp_am_SOURCES += am/report/telemetry_file.c am/report/telemetry_file.h

alertsdir = $(pkgdatadir)
dist_alerts_DATA = am/report/alerts.yml am/report/dashboard.json
