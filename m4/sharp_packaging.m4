# Sets SCDOC, HAVE_MANUAL and systemdsystemunitdir.
AC_DEFUN([SHARP_PACKAGING], [
    AC_PROG_AWK
    AC_CHECK_PROG([SCDOC], [scdoc], [scdoc])
    # A tarball has what scdoc makes. The rest of each page comes from running its program.
    have_manual=no
    AS_IF([test "$cross_compiling" = yes], [AC_MSG_WARN([cross-compiling: no manual pages])],
        [test -n "$SCDOC" || test -f "$srcdir/man/sharp_am.8.roff"], [have_manual=yes],
        [AC_MSG_WARN([scdoc not found: no manual pages])])
    AM_CONDITIONAL([HAVE_MANUAL], [test "$have_manual" = yes])
    AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

    AC_ARG_WITH([systemdsystemunitdir],
        [AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
            [install systemd units in DIR (default PREFIX/lib/systemd/system)])])
    AS_CASE([$with_systemdsystemunitdir],
        ['' | yes | no], [systemdsystemunitdir='${prefix}/lib/systemd/system'],
        [systemdsystemunitdir=$with_systemdsystemunitdir])
    AC_SUBST([systemdsystemunitdir])
    AM_CONDITIONAL([INSTALL_UNITS], [test "$with_systemdsystemunitdir" != no])
])
