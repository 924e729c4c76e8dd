noinst_LTLIBRARIES += am/fabric/libfabric.la
am_fabric_libfabric_la_SOURCES = am/fabric/fabric.h
FABRIC_LIBS = am/fabric/libfabric.la common/libcommon.la
