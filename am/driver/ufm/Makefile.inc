noinst_LTLIBRARIES += am/driver/ufm/libufm.la
am_driver_ufm_libufm_la_SOURCES = \
	am/driver/ufm/access.c am/driver/ufm/access.h \
	am/driver/ufm/audit.c \
	am/driver/ufm/claim.c am/driver/ufm/claim.h \
	am/driver/ufm/fabric.c am/driver/ufm_fabric.h \
	am/driver/ufm/operation.c am/driver/ufm/health.c \
	am/driver/ufm/http.c am/driver/ufm/http.h \
	am/driver/ufm/listing.c am/driver/ufm/listing.h \
	am/driver/ufm/names.c am/driver/ufm/names.h \
	am/driver/ufm/pkey.c am/driver/ufm/reading.c am/driver/ufm/reservation.c \
	am/driver/ufm/schedule.c am/driver/ufm/shared.c \
	am/driver/ufm/transport.c am/driver/ufm/transport.h \
	am/driver/ufm/ufm.c am/driver/ufm/ufm.h
UFM_LIBS = am/driver/ufm/libufm.la am/loop/libloop.la $(CORE_LIBS) $(CURL_LIBS) $(EVENT_LIBS) $(HTTP_LIBS) $(CRYPTO_LIBS)
bin_sharp_am_LDADD += $(UFM_LIBS)

# Here, since the bats tests need it even where there is no cmocka.
check_PROGRAMS += bin/ufm_standin
bin_ufm_standin_SOURCES = tests/ufm_standin/main.c tests/ufm_standin/routes.c \
	tests/ufm_standin/standin.h
bin_ufm_standin_LDADD = common/libcommon.la $(HTTP_LIBS) $(CRYPTO_LIBS)
