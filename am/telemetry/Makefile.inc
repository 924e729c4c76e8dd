bin_sharp_am_SOURCES += am/telemetry/file.c am/telemetry/file.h

alertsdir = $(pkgdatadir)
dist_alerts_DATA = am/telemetry/alerts.yml
