noinst_LTLIBRARIES += am/policy/libpolicy.la
am_policy_libpolicy_la_SOURCES = \
	am/policy/entitlement.c am/policy/entitlement.h am/policy/reservations.c \
	am/policy/reservations.h am/policy/tenancy.c am/policy/tenancy.h
POLICY_LIBS = am/policy/libpolicy.la $(ALLOC_LIBS)
