noinst_LTLIBRARIES += common/libcommon.la
common_libcommon_la_SOURCES = \
	common/buffer.c common/buffer.h \
	common/child.c common/child.h \
	common/clock.c common/clock.h \
	common/directory.c common/directory.h \
	common/error.c common/error.h \
	common/fields.c common/fields.h \
	common/finding.c common/finding.h \
	common/remedy.c common/remedy.h common/health.c common/health.h \
	common/hostlist.c common/hostlist.h \
	common/json.c common/json.h \
	common/log.c common/log.h \
	common/measured.c common/measured.h \
	common/notify.c common/notify.h \
	common/number.c common/number.h \
	common/options.c common/options.h \
	common/reason.c common/reason.h \
	common/settings/table.c common/settings/table.h \
	common/site_file.c common/site_file.h \
	common/strlist.c common/strlist.h \
	common/use.c common/use.h \
	common/tenant.c common/tenant.h \
	common/textfile.c common/textfile.h \
	common/whole_file.c common/whole_file.h \
	common/words.c common/words.h
common_libcommon_la_LIBADD = $(JSON_LIBS) -lunistring

noinst_LTLIBRARIES += common/libwire.la
common_libwire_la_SOURCES = \
	common/wire/address.c common/wire/address.h \
	common/wire/link.c common/wire/link.h \
	common/wire/protocol.h

# Apart from libwire, so that libsharp needs no MUNGE.
noinst_LTLIBRARIES += common/libclient.la
common_libclient_la_SOURCES = \
	common/wire/locate.c common/wire/locate.h common/wire/client.c common/wire/client.h \
	common/wire/believe.c common/wire/believe.h common/wire/handshake.c common/wire/handshake.h \
	common/wire/slurm_facts.c common/wire/slurm_facts.h \
	common/wire/sack.c common/wire/sack.h \
	common/wire/seal.c common/wire/seal.h
common_libclient_la_LIBADD = common/libwire.la $(MUNGE_LIBS) -ldl -lresolv

noinst_LTLIBRARIES += common/libcms.la
common_libcms_la_SOURCES = common/wire/cms.c common/wire/cms.h
common_libcms_la_LIBADD = $(CRYPTO_LIBS)

noinst_LTLIBRARIES += common/libproof.la
common_libproof_la_SOURCES = common/wire/proof.c common/wire/proof.h
common_libproof_la_LIBADD = $(CRYPTO_LIBS)

noinst_LTLIBRARIES += common/libbase64.la
common_libbase64_la_SOURCES = common/base64.c common/base64.h
common_libbase64_la_LIBADD = -lresolv
