/* Reading a command line. */
#ifndef COMMON_OPTIONS_H
#define COMMON_OPTIONS_H

#include <getopt.h>

/*
 * As getopt_long, but a long option must be written in full, since its beginning may mean something
 * else: --with is not --without. An abbreviation gives '?', and is then argv[optind - 1].
 */
int options_next(int argc, char **argv, const char *letters, const struct option *options);

#endif
