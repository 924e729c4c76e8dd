libsharp(3) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

libsharp - an application's view of its job's SHARP grant, in slurm-sharp

# SYNOPSIS

```
#include <slurm-sharp/sharp.h>

cc app.c $(pkg-config --cflags --libs slurm-sharp)
```

# DESCRIPTION

The library finds *sharp_am*(8) by the variables that *spank_sharp*(8) gives a job,
and proves itself with the job's key. It needs neither MUNGE nor Slurm, so it works
in a container.

Its file is libslurm-sharp.so. It is not NVIDIA's library of the same short name,
and does not speak to NVIDIA's manager or switches.

With the driver *soft* it also does collectives, through *sharp_an*(8). For programs
that were written to UCC's SHARP calls, libsharp_coll offers the same under a prefix of
its own, _@pkglibdir@/sharp_, where no program finds it by accident.

# INTERFACE

@HEADERS@

# EXAMPLES

```
struct sharp_grant *grant;
struct sharp_error error;

if (sharp_grant_open(NULL, &grant, &error) != SHARP_OK) {
    fprintf(stderr, "no SHARP: %s\\n", error.message);
    return 1;
}
printf("%u trees\\n", sharp_grant_info(grant)->tree_count);
sharp_grant_close(grant);
```

# SEE ALSO

*sharp_hello*(1), *slurm-sharp*(7), and the guides in _@docdir@/_
