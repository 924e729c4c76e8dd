/* Tenants' names. A tenant is an account, a user or a PKey, and has several spellings. */
#ifndef COMMON_TENANT_H
#define COMMON_TENANT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PKEY_NONE = 0,
    PKEY_DEFAULT = 0x7fff, /* every port is in it, so it is nobody's tenant */
    PKEY_FULL_BIT = 0x8000,
    PKEY_TEXT_SIZE = 7,
};

/* Takes 0x5a, 0x805a or 0x005A, and drops the membership bit. False for PKey 0, or any other text.
 */
bool pkey_parse(const char *text, uint16_t *pkey);
/* Writes the name of that PKey's tenant, as 0x5a, and returns text. */
const char *pkey_format(uint16_t pkey, char text[PKEY_TEXT_SIZE]);

/*
 * Rewrites a name in place, to the one spelling by which tenants are compared and stored: lower
 * case, and a PKey as pkey_format writes it. That is never longer. Returns the name.
 */
char *tenant_normalise(char *name);
bool tenant_equal(const char *a, const char *b);

#endif
