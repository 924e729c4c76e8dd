/* Takes a line apart. Each call skips blanks first, and moves the cursor only if it succeeds. */
#ifndef MODEL_FABRIC_SCAN_H
#define MODEL_FABRIC_SCAN_H

#include <stdbool.h>
#include <stdint.h>

bool scan_literal(char **cursor, const char *literal);
/* One to 16 digits, with or without 0x. */
bool scan_hex(char **cursor, uint64_t *value);
/* One to nine digits. */
bool scan_decimal(char **cursor, uint64_t *value);
/* A number up to 255, in base 10 or 16. */
bool scan_port(char **cursor, int base, uint8_t *port);

#endif
