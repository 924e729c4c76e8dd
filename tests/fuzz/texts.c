/* Short texts: what users type, and what Slurm hands over. */
#include "tests/fuzz/fuzz.h"

#include "common/hostlist.h"
#include "common/wire/address.h"
#include "model/fabric/rail_patterns.h"
#include "spank/gpu_rails.h"
#include "spank/record.h"

static void require_same_after_compressing(const struct strlist *hosts)
{
    char *text = hostlist_compress((const char *const *)hosts->items, hosts->count);
    struct strlist again = {0};

    REQUIRE(text && hostlist_expand(text, &again, NULL) == 0 && again.count == hosts->count);
    for (size_t i = 0; i < again.count; i++)
        REQUIRE(!strcmp(again.items[i], hosts->items[i]));
    strlist_free(&again);
    free(text);
}

void fuzz_hostlist(const char *bytes, size_t count)
{
    struct strlist hosts = {0}, patterns = {0};
    struct error error;

    (void)count;
    if (hostlist_expand(bytes, &hosts, &error) == 0)
        require_same_after_compressing(&hosts);
    else
        REQUIRE(hosts.count == 0);
    if (rail_patterns_parse(&patterns, bytes, &error) == 0)
        rail_patterns_match(&patterns, "mlx5_0", 1);
    strlist_free(&patterns);
    strlist_free(&hosts);
}

static void require_words_read_back(const struct words *words)
{
    char text[WORDS_MAX_TEXT];
    struct words again;

    REQUIRE(words_parse(words_format(words, text), &again, NULL) == 0);
    REQUIRE(again.need == words->need && shape_equal(&again.shape, &words->shape));
    REQUIRE(again.wait_seconds == words->wait_seconds && again.type_named == words->type_named);
}

void fuzz_words(const char *bytes, size_t count)
{
    struct words words;
    struct error error;

    (void)count;
    if (words_parse(bytes, &words, &error) == 0 && words.need != NEED_OFF)
        require_words_read_back(&words);
}

void fuzz_address(const char *bytes, size_t count)
{
    struct address address;
    struct error error;

    (void)count;
    if (address_parse(bytes, &address, &error) < 0)
        return;
    if (address.is_unix)
        REQUIRE(!strcmp(address.path.sun_path, bytes));
    else
        REQUIRE(*address.host && *address.port && strstr(bytes, address.host));
}

/* Whatever the comment held, what we add to it is what we read from it. */
void fuzz_comment(const char *bytes, size_t count)
{
    const struct verdict granted = {.status = VERDICT_GRANTED,
                                    .restart = 3,
                                    .rails = 2,
                                    .grant = "c/7.3",
                                    .type = "sat",
                                    .driver = "soft"};
    const struct verdict denied = {.status = VERDICT_DENIED, .reason = "hca_limit"};
    json_object *reply = json_parse_object(bytes, count, NULL);
    struct verdict read = {0};

    verdict_from_json(reply, &read);
    json_object_put(reply);
    free(record_verdict("", &read));
    free(record_requeue(bytes));
    record_read_grant(bytes, 0, &read);

    char *first = record_verdict(bytes, &denied);
    REQUIRE(first && record_has_verdict(first) && !record_read_grant(first, 0, &read));
    char *second = record_verdict(first, &granted);
    REQUIRE(second && record_read_grant(second, 3, &read) && !strcmp(read.grant, granted.grant));
    free(second);
    free(first);
}

/* The setting gpu_hcas, and then a line for each node. */
void fuzz_gres(const char *bytes, size_t count)
{
    struct strlist lines = fuzz_lines(bytes);
    struct buffer list = {0};

    (void)count;
    if (lines.count)
        gpu_rails_list(lines.items[0], &lines, lines.items + 1, lines.count - 1, &list);
    buffer_free(&list);
    strlist_free(&lines);
}
