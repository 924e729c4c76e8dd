AC_PREREQ([2.69])
AC_INIT([slurm-sharp], [0.3.0])
AC_CONFIG_SRCDIR([common/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
SHARP_COMPILER_FLAGS

PKG_CHECK_MODULES([JSON], [json-c >= 0.13])
PKG_CHECK_MODULES([MUNGE], [munge])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.26])
PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1.8])
PKG_CHECK_MODULES([CRYPTO], [libcrypto >= 1.1.1])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h not found; run scripts/deps])])
AC_CHECK_HEADER([unistr.h], [], [AC_MSG_ERROR([libunistring not found; run scripts/deps])])
PKG_CHECK_MODULES([HTTP], [libevent_extra >= 2.1.8 libevent_openssl libssl])
PKG_CHECK_MODULES([CURL], [libcurl >= 7.61])
SHARP_RDMA
SHARP_SLURM
SHARP_SLURM_SOURCE
SHARP_PACKAGING

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
    [have_cmocka=no; AC_MSG_WARN([cmocka not found: make check will run no unit test])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_PROG_LN_S
AS_IF([test "$program_prefix" != NONE], [PROGRAM_PREFIX=$program_prefix])
AC_SUBST([PROGRAM_PREFIX])
AC_DEFINE_UNQUOTED([PROGRAM_PREFIX], ["$PROGRAM_PREFIX"], [What --program-prefix gave.])
AC_DEFINE_UNQUOTED([CONFIGURED_PATHS], ["$prefix $libdir $sysconfdir $localstatedir"],
    [Unused: paths are compiled in, so a change of them must rebuild everything.])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([Slurm: $slurm_summary])
