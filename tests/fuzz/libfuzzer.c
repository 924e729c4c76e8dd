/* libFuzzer's entry points. FUZZ_TARGET names the target. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static fuzz_fn *target;

    if (!target) {
        const char *name = getenv("FUZZ_TARGET");
        REQUIRE(name && (target = fuzz_find(name)));
    }
    fuzz_run(target, bytes, count);
    return 0;
}
