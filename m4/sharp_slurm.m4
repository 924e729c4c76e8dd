# Finds Slurm. Sets SLURM_CFLAGS, SLURM_LIBS, SLURM_RELEASE (as 22.05), SLURM_PREFIX and HAVE_SLURM.
AC_DEFUN([SHARP_SLURM], [
    AC_ARG_WITH([slurm],
        [AS_HELP_STRING([--with-slurm=DIR],
            [build for the Slurm installed under DIR; --without-slurm builds all else])],
        [], [with_slurm=yes])
    slurm_summary="none (--without-slurm): no plugin, hooks or lab"
    SLURM_PREFIX=/usr
    AS_IF([test "$with_slurm" != no], [
        AS_IF([test "$with_slurm" != yes], [
            AS_IF([test ! -f "$with_slurm/include/slurm/spank.h"],
                [AC_MSG_ERROR([no Slurm under $with_slurm: include/slurm/spank.h is missing])])
            SLURM_PREFIX=$with_slurm
            AS_IF([test "$with_slurm" != /usr], [SLURM_CFLAGS="-isystem $with_slurm/include"])
            for dir in "$with_slurm/lib64" "$with_slurm/lib"; do
                AS_IF([test -f "$dir/libslurm.so"], [SLURM_LIBS="-L$dir -Wl,-rpath,$dir"; break])
            done
        ])
        SLURM_LIBS="$SLURM_LIBS -lslurm"
        sharp_saved_cppflags=$CPPFLAGS sharp_saved_libs=$LIBS
        CPPFLAGS="$SLURM_CFLAGS $CPPFLAGS" LIBS="$SLURM_LIBS $LIBS"
        AC_MSG_CHECKING([for Slurm])
        AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <slurm/slurm.h>], [slurm_api_version();])], [],
            [AC_MSG_ERROR([Slurm's headers and library not found; run scripts/deps, or use --with-slurm=DIR or --without-slurm])])
        AC_COMPUTE_INT([slurm_number], [SLURM_VERSION_NUMBER], [#include <slurm/spank.h>])
        SLURM_RELEASE=`printf '%d.%02d' $((slurm_number / 65536)) $((slurm_number / 256 % 256))`
        slurm_summary="$SLURM_RELEASE.$((slurm_number % 256)) under $SLURM_PREFIX"
        AC_MSG_RESULT([$slurm_summary])
        AC_CHECK_MEMBERS([job_desc_msg_t.job_id, slurm_job_info_t.job_id], [], [],
            [#include <slurm/slurm.h>])
        CPPFLAGS=$sharp_saved_cppflags LIBS=$sharp_saved_libs
        AC_DEFINE_UNQUOTED([SLURM_RELEASE], ["$SLURM_RELEASE"], [The Slurm release built for.])
    ])
    AC_SUBST([SLURM_CFLAGS])
    AC_SUBST([SLURM_LIBS])
    AC_SUBST([SLURM_RELEASE])
    AC_SUBST([SLURM_PREFIX])
    AM_CONDITIONAL([HAVE_SLURM], [test "$with_slurm" != no])
])

# Finds what the scheduler plugin needs. Sets SLURM_SOURCE_CFLAGS, SLURM_PLUGIN_DIR and HAVE_SLURM_SOURCE.
AC_DEFUN([SHARP_SLURM_SOURCE], [
    AC_ARG_WITH([slurm-source],
        [AS_HELP_STRING([--with-slurm-source=DIR],
            [build the scheduler plugin, with the source of exactly the installed Slurm])],
        [], [with_slurm_source=no])
    AC_ARG_VAR([SLURM_PLUGIN_DIR], [where Slurm's own select_cons_tres.so is])
    AS_IF([test "$with_slurm_source" != no], [
        AS_IF([test "$with_slurm" = no || test ! -f "$with_slurm_source/src/slurmctld/slurmctld.h"],
            [AC_MSG_ERROR([--with-slurm-source needs an installed Slurm, and the directory of its source])])
        with_slurm_source=`cd "$with_slurm_source" && pwd`
        source_version=`sed -n 's/^ *Version:[[[:space:]]]*//p' "$with_slurm_source/META"`
        AS_IF([test "$source_version" != "$SLURM_RELEASE.$((slurm_number % 256))"],
            [AC_MSG_ERROR([$with_slurm_source is the source of Slurm $source_version, and $slurm_summary is installed])])
        for dir in "$SLURM_PREFIX"/lib*/slurm "$SLURM_PREFIX"/lib/*/slurm "$SLURM_PREFIX"/lib/*/slurm-wlm; do
            AS_IF([test -z "$SLURM_PLUGIN_DIR" && test -f "$dir/select_cons_tres.so"], [SLURM_PLUGIN_DIR=$dir])
        done
        AS_IF([test ! -f "$SLURM_PLUGIN_DIR/select_cons_tres.so"],
            [AC_MSG_ERROR([Slurm's select_cons_tres.so is not found; install its plugins, or set SLURM_PLUGIN_DIR])])
        # Searched last, so that Slurm's installed headers and our own config.h come first.
        SLURM_SOURCE_CFLAGS="-DNDEBUG -idirafter $with_slurm_source"
        slurm_summary="$slurm_summary, with the scheduler plugin"
    ])
    AC_SUBST([SLURM_SOURCE_CFLAGS])
    AM_CONDITIONAL([HAVE_SLURM_SOURCE], [test "$with_slurm_source" != no])
])
