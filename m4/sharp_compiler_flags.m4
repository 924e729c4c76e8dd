# SHARP_TRY_FLAG(VARIABLE, FLAG): appends FLAG to VARIABLE if a program builds with it.
AC_DEFUN([SHARP_TRY_FLAG], [
    sharp_saved_cflags=$CFLAGS
    CFLAGS="$CFLAGS -Werror $2"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <stdio.h>], [puts("");])], [$1="$$1 $2"])
    CFLAGS=$sharp_saved_cflags
])

# Sets WARN_CFLAGS, STRICT_CFLAGS, HARDEN_CFLAGS and HARDEN_LDFLAGS.
AC_DEFUN([SHARP_COMPILER_FLAGS], [
    AC_ARG_ENABLE([strict],
        [AS_HELP_STRING([--enable-strict], [make warnings in the source (not the tests) errors])])
    AC_MSG_CHECKING([for warning and hardening flags])
    for flag in -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
        -Wpointer-arith -Wundef -Wvla -Wwrite-strings -Wlogical-op -Wduplicated-cond \
        -Wno-format-truncation; do
        SHARP_TRY_FLAG([WARN_CFLAGS], [$flag])
    done
    for flag in -fstack-protector-strong -fstack-clash-protection -fcf-protection; do
        SHARP_TRY_FLAG([HARDEN_CFLAGS], [$flag])
    done
    AS_CASE(["$CPPFLAGS $CFLAGS"], [*_FORTIFY_SOURCE* | *-fsanitize=*], [],
        [*-O[[123s]]*], [SHARP_TRY_FLAG([HARDEN_CFLAGS], [-D_FORTIFY_SOURCE=2])])
    for flag in -Wl,-z,relro -Wl,-z,now -Wl,--as-needed; do
        SHARP_TRY_FLAG([HARDEN_LDFLAGS], [$flag])
    done
    AS_IF([test "$enable_strict" = yes], [STRICT_CFLAGS=-Werror])
    AC_MSG_RESULT([done])
    AC_SUBST([WARN_CFLAGS])
    AC_SUBST([STRICT_CFLAGS])
    AC_SUBST([HARDEN_CFLAGS])
    AC_SUBST([HARDEN_LDFLAGS])
])
