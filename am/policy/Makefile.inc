noinst_LTLIBRARIES += am/policy/libpolicy.la
am_policy_libpolicy_la_SOURCES = \
	am/policy/accounts.c am/policy/accounts.h am/policy/chooser.c am/policy/chooser.h \
	am/policy/entitlement.c am/policy/entitlement.h am/policy/facts.c am/policy/facts.h \
	am/policy/policy.c am/policy/policy.h am/policy/quota.c am/policy/quota.h \
	am/policy/reservations.c am/policy/reservations.h am/policy/snapshot.c \
	am/policy/snapshot.h am/policy/tenancy.c am/policy/tenancy.h
POLICY_LIBS = am/policy/libpolicy.la common/libbase64.la $(ALLOC_LIBS)
