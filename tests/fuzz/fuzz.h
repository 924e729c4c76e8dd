/* Fuzz targets. Each takes any bytes, opens no socket and no path from them, and aborts on a fault.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/strlist.h"
#include "model/fabric/fabric.h"

/* A NUL follows the bytes, so a target may also take them as a text. */
typedef void fuzz_fn(const char *bytes, size_t count);

#define TARGET(name) fuzz_fn fuzz_##name;
#include "tests/fuzz/targets.def"
#undef TARGET

#define REQUIRE(truth) ((truth) ? (void)0 : fuzz_abort(__FILE__, __LINE__, #truth))
_Noreturn void fuzz_abort(const char *file, int line, const char *what);

/* NULL if there is no such target. */
fuzz_fn *fuzz_find(const char *name);
void fuzz_run(fuzz_fn *target, const void *bytes, size_t count);

/* For readers that take a path: that of a file in memory, which holds the bytes until the next
 * call. */
const char *fuzz_file(const char *bytes, size_t count);
/* What recvmsg is to return, on any descriptor. */
void fuzz_arrive(const char *bytes, size_t count);
/* Whether a piece starts there: a byte for the caller, a byte of length, and that many more. */
bool fuzz_next_piece(const char *bytes, size_t count, size_t at, size_t *length);
/* Hosts n1 to n8 with two rails; and ibnetdiscover's text of four hosts. Nobody frees them. */
struct fabric *fuzz_small_fabric(void);
const char *fuzz_small_fabric_text(void);
/* The non-empty lines before the first NUL. The caller frees them. */
struct strlist fuzz_lines(const char *text);
/* Requires the value to be whole and its text to be UTF-8, and frees it. */
void fuzz_check_json(json_object *value);

#endif
