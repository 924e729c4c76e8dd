# What reads a client's bytes and needs no daemon.
noinst_LTLIBRARIES += am/rest/libinput.la
am_rest_libinput_la_SOURCES = \
	am/rest/guesses.c am/rest/guesses.h am/rest/target.c am/rest/target.h \
	am/rest/tokens.c am/rest/tokens.h am/rest/ufm_input.c am/rest/ufm_input.h
am_rest_libinput_la_LIBADD = $(HTTP_LIBS) $(EVENT_LIBS) $(CRYPTO_LIBS)

bin_sharp_am_SOURCES += \
	am/rest/api.c am/rest/http.c am/rest/http.h am/rest/route.c am/rest/route.h \
	am/rest/rest.c am/rest/rest.h am/rest/site.c am/rest/tls.c am/rest/tls.h \
	am/rest/ufm_pkeys.c am/rest/ufm_reservations.c
bin_sharp_am_LDADD += am/rest/libinput.la

restdir = $(pkgdatadir)
dist_rest_DATA = am/rest/openapi.json
