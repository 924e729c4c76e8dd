bin_sharp_am_SOURCES += am/telemetry/service.c
