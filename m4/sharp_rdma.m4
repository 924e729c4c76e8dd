# Finds rdma-core's headers, and sets HAVE_RDMA. Its libraries are never linked: see common/rdma.
AC_DEFUN([SHARP_RDMA], [
    AC_ARG_WITH([rdma],
        [AS_HELP_STRING([--without-rdma],
            [build without rdma-core's headers: no live discovery, service record or UD])],
        [], [with_rdma=check])
    have_rdma=no
    AS_IF([test "$with_rdma" != no], [
        have_rdma=yes
        for sharp_header in infiniband/verbs.h rdma/rdma_cma.h infiniband/umad.h infiniband/ibnetdisc.h
        do
            AC_CHECK_HEADER([$sharp_header], [], [have_rdma=no])
        done
        AS_IF([test "$have_rdma" = yes], [],
            [test "$with_rdma" = check],
            [AC_MSG_WARN([rdma-core's headers not found: sharp_am will need a topology_file])],
            [AC_MSG_ERROR([rdma-core's headers not found; run scripts/deps, or use --without-rdma])])
    ])
    sharp_saved_libs=$LIBS LIBS=
    AC_SEARCH_LIBS([dlopen], [dl])
    AC_SEARCH_LIBS([pthread_create], [pthread])
    RDMA_SYSTEM_LIBS=$LIBS LIBS=$sharp_saved_libs
    AC_SUBST([RDMA_SYSTEM_LIBS])
    AC_SUBST([RDMA_CFLAGS])
    AS_IF([test "$have_rdma" = yes], [AC_DEFINE([HAVE_RDMA], [1], [rdma-core's headers exist.])])
    AM_CONDITIONAL([HAVE_RDMA], [test "$have_rdma" = yes])
])
