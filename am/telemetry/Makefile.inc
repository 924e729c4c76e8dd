# What needs no daemon.
noinst_LTLIBRARIES += am/telemetry/libreports.la
am_telemetry_libreports_la_SOURCES = \
	am/telemetry/drawing.c am/telemetry/drawing.h am/telemetry/metrics.c am/telemetry/metrics.h \
	am/telemetry/usage_view.c am/telemetry/usage_view.h

bin_sharp_am_SOURCES += am/telemetry/service.c am/telemetry/snapshot.c am/telemetry/switches.c \
	am/telemetry/telemetry.h am/telemetry/views.c
bin_sharp_am_LDADD += am/telemetry/libreports.la

include pages/Makefile.inc
bin_sharp_am_LDADD += pages/libpages.la

alertsdir = $(pkgdatadir)
dist_alerts_DATA = am/telemetry/alerts.yml
