noinst_LTLIBRARIES += model/policy/libpolicy.la
model_policy_libpolicy_la_SOURCES = \
	model/policy/accounts.c model/policy/accounts.h model/policy/chooser.c \
	model/policy/chooser.h model/policy/entitlement.c model/policy/entitlement.h \
	model/policy/pairing.c model/policy/pairing.h \
	model/policy/facts.c model/policy/facts.h model/policy/policy.c model/policy/policy.h \
	model/policy/quota.c model/policy/quota.h model/policy/reservations.c \
	model/policy/reservations.h model/policy/snapshot.c model/policy/snapshot.h \
	model/policy/tenancy.c model/policy/tenancy.h
POLICY_LIBS = model/policy/libpolicy.la common/libbase64.la $(ALLOC_LIBS)
