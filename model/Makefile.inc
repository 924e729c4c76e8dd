noinst_LTLIBRARIES += model/libsettings.la
model_libsettings_la_SOURCES = model/settings.c model/settings.def model/settings.h

include model/fabric/Makefile.inc
include model/alloc/Makefile.inc
include model/policy/Makefile.inc
