noinst_LTLIBRARIES += am/store/libstore.la
am_store_libstore_la_SOURCES = \
	am/store/election.c am/store/election.h am/store/etcd.c am/store/etcd.h \
	am/store/etcd_records.c am/store/etcd_records.h am/store/rows.c am/store/rows.h \
	am/store/etcd_causes.c am/store/etcd_causes.h am/store/fitness.c am/store/fitness.h \
	am/store/charge_table.c am/store/charge_table.h am/store/daily_sums.c am/store/daily_sums.h \
	am/store/etcd_charges.c am/store/etcd_charges.h \
	am/store/outline.c am/store/outline.h \
	am/store/state.c am/store/state.h am/store/state_file.c am/store/state_file.h
am_store_libstore_la_LIBADD = $(SQLITE_LIBS) $(CURL_LIBS) -lpthread
