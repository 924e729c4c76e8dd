/* Reads a log of any length in one pass, through a window of fixed size. */
#ifndef CMD_USED_READER_H
#define CMD_USED_READER_H

#include "cmd/used/evidence.h"
#include "common/error.h"

/*
 * Adds what the file shows to the evidence, which borrows the name. The descriptor stays open.
 * Fails, naming the file, if it cannot be read or is not text.
 */
int log_read(struct evidence *evidence, int fd, const char *name, struct error *error);
/* The program that makes text of a file which starts with these bytes, or NULL if it is text. */
const char *log_unpacker(const char *bytes, size_t count);

#endif
