#include "soft/protocol/frame.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(struct frame) == 16 && sizeof(struct hello) == 272, "no padding travels");

/* The finaliser of SplitMix64. */
uint64_t mix_bits(uint64_t bits)
{
    bits += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

struct census census_of_rank(uint32_t rank)
{
    return (struct census){.count = 1, .lowest = rank, .checksum = mix_bits(rank)};
}

void census_add(struct census *total, const struct census *part)
{
    if (part->count && (!total->count || part->lowest < total->lowest))
        total->lowest = part->lowest;
    total->count += part->count;
    total->checksum += part->checksum;
}

bool census_is_complete(const struct census *census, uint32_t ranks)
{
    uint64_t checksum = 0;

    for (uint32_t rank = 0; rank < ranks; rank++)
        checksum += mix_bits(rank);
    return census->count == ranks && census->checksum == checksum;
}

void tree_name(char name[FRAME_TREE_NAME_SIZE], const char *grant, unsigned group, unsigned rail)
{
    snprintf(name, FRAME_TREE_NAME_SIZE, "%.160s/%u/%u", grant, group, rail);
}

bool keyed_digest(const char *key, const void *bytes, size_t count,
                  uint8_t digest[FRAME_PROOF_BYTES])
{
    return HMAC(EVP_sha256(), key, (int)strlen(key), bytes, count, digest, NULL) != NULL;
}

bool hello_sign(struct hello *hello, const char *job_key)
{
    return keyed_digest(job_key, hello, offsetof(struct hello, proof), hello->proof);
}

bool hello_holds(const struct hello *hello, const char *job_key)
{
    struct hello expected = *hello;

    return hello_sign(&expected, job_key) &&
           !CRYPTO_memcmp(expected.proof, hello->proof, sizeof hello->proof);
}
