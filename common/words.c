#include "common/words.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/number.h"
#include "common/textfile.h"

#define VALID_WORDS                                                                                \
    "preferred, required, wait, off, sat, llt, rails=N, hcas=NAME+NAME, groups=N, "                \
    "groups=N:cyclic, spare=K, any, wait=SECONDS, mnnvl=off, measure"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"

static const char *const need_words[] = {"preferred", "required", "wait", "off"};
static const char *const type_words[] = {"any", "sat", "llt"};

const char *tree_type_word(enum tree_type type)
{
    return type_words[type];
}

bool tree_type_parse(const char *word, enum tree_type *type)
{
    for (size_t i = 0; i < COUNT_OF(type_words); i++) {
        if (!strcasecmp(word, type_words[i])) {
            *type = (enum tree_type)i;
            return true;
        }
    }
    return false;
}

static int parse_count(const char *word, unsigned min, unsigned max, unsigned *count,
                       struct error *error)
{
    int64_t number;

    if (!number_parse(strchr(word, '=') + 1, min, max, &number))
        return fail(error, "\"%.40s\" needs a number from %u to %u", word, min, max);
    if (*count && *count != number)
        return fail(error, "\"%.40s\" contradicts an earlier word", word);
    *count = (unsigned)number;
    return 0;
}

static int parse_hcas(const char *names, struct shape *shape, struct error *error)
{
    if (strlen(names) >= sizeof shape->hcas)
        return fail(error, "hcas= is longer than %zu characters", sizeof shape->hcas - 1);
    for (const char *at = names;; at++) {
        size_t length = strspn(at, NAME_CHARACTERS);
        at += length;
        if (length == 0 || (*at && *at != '+'))
            return fail(error, "hcas= needs adapter names joined by '+', as hcas=mlx5_0+mlx5_1");
        if (!*at)
            break;
    }
    if (shape->hcas[0] && strcmp(shape->hcas, names))
        return fail(error, "hcas= is given twice; join the names with '+'");
    snprintf(shape->hcas, sizeof shape->hcas, "%s", names);
    return 0;
}

static int parse_groups(char *word, struct shape *shape, struct error *error)
{
    char *colon = strchr(word, ':');

    if (colon && strcasecmp(colon, ":cyclic"))
        return fail(error, "\"%.40s\" is neither groups=N nor groups=N:cyclic", word);
    if (shape->groups && shape->cyclic != (colon != NULL))
        return fail(error, "\"%.40s\" contradicts an earlier word", word);
    shape->cyclic = colon != NULL;
    if (colon)
        *colon = '\0';
    return parse_count(word, 1, WORDS_MAX_GROUPS, &shape->groups, error);
}

static int set_need(enum need need, struct words *words, bool *has_need, struct error *error)
{
    if (*has_need && words->need != need)
        return fail(error, "%s contradicts %s", need_words[need], need_words[words->need]);
    words->need = need;
    *has_need = true;
    return 0;
}

static int parse_word(char *word, struct words *words, bool *has_need, struct error *error)
{
    struct shape *shape = &words->shape;
    enum tree_type type;

    for (size_t need = 0; need < COUNT_OF(need_words); need++)
        if (!strcasecmp(word, need_words[need]))
            return set_need((enum need)need, words, has_need, error);
    if (tree_type_parse(word, &type)) {
        if (words->type_named && shape->type != type)
            return fail(error, "%s contradicts %s; give any alone to accept either type",
                        type_words[type], type_words[shape->type]);
        shape->type = type;
        words->type_named = true;
        return 0;
    }
    if (!strncasecmp(word, "wait=", 5)) {
        if (set_need(NEED_WAIT, words, has_need, error) < 0)
            return -1;
        return parse_count(word, 1, WORDS_MAX_WAIT_SECONDS, &words->wait_seconds, error);
    }
    if (!strcasecmp(word, "mnnvl=off")) {
        shape->ignores_nvlink = true;
        return 0;
    }
    if (!strcasecmp(word, "measure")) {
        words->measure = true;
        return 0;
    }
    if (!strncasecmp(word, "rails=", 6))
        return parse_count(word, 1, WORDS_MAX_RAILS, &shape->rails, error);
    if (!strncasecmp(word, "groups=", 7))
        return parse_groups(word, shape, error);
    if (!strncasecmp(word, "spare=", 6))
        return parse_count(word, 0, WORDS_MAX_SPARE, &shape->spare, error);
    if (!strncasecmp(word, "hcas=", 5))
        return parse_hcas(word + 5, shape, error);
    return fail(error, "unknown word \"%.40s\"", word);
}

int words_parse(const char *text, struct words *words, struct error *error)
{
    struct words parsed = {0};
    struct error cause;
    char copy[WORDS_MAX_TEXT];
    bool has_need = false;

    if (!text || !strcmp(text, "(null)"))
        text = "";
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return fail(error, "the words are longer than %zu characters", sizeof copy - 1);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));)
        if (*(word = text_trim(word)) && parse_word(word, &parsed, &has_need, &cause) < 0)
            return fail(error, "%s (valid words: " VALID_WORDS ")",
                        text_make_printable(cause.text));
    if (parsed.shape.rails && parsed.shape.hcas[0])
        return fail(error, "rails= contradicts hcas=; give one (valid words: " VALID_WORDS ")");
    parsed.need_named = has_need;
    parsed.shape.cyclic &= parsed.shape.groups > 1;
    *words = parsed;
    return 0;
}

const char *words_format(const struct words *words, char text[WORDS_MAX_TEXT])
{
    const struct shape *shape = &words->shape;
    char *at = text, *end = text + WORDS_MAX_TEXT;

    at += snprintf(at, (size_t)(end - at), "%s", need_words[words->need]);
    if (words->need == NEED_WAIT && words->wait_seconds)
        at += snprintf(at, (size_t)(end - at), "=%u", words->wait_seconds);
    if (words_name_a_type(words))
        at += snprintf(at, (size_t)(end - at), ",%s", type_words[shape->type]);
    if (shape->rails)
        at += snprintf(at, (size_t)(end - at), ",rails=%u", shape->rails);
    if (shape->hcas[0])
        at += snprintf(at, (size_t)(end - at), ",hcas=%s", shape->hcas);
    if (shape->groups > 1)
        at += snprintf(at, (size_t)(end - at), ",groups=%u%s", shape->groups,
                       shape->cyclic ? ":cyclic" : "");
    if (shape->ignores_nvlink)
        at += snprintf(at, (size_t)(end - at), ",mnnvl=off");
    if (words->measure)
        at += snprintf(at, (size_t)(end - at), ",measure");
    if (shape->spare)
        snprintf(at, (size_t)(end - at), ",spare=%u", shape->spare);
    return text;
}

bool words_name_a_type(const struct words *words)
{
    return words->type_named || words->shape.type != TREE_ANY;
}

bool words_insist(const struct words *words)
{
    return words->need == NEED_REQUIRED || words->need == NEED_WAIT;
}

enum reason shape_check_nodes(const struct shape *shape, size_t count, const char *noun,
                              struct error *error)
{
    unsigned groups = shape->groups ? shape->groups : 1;
    size_t active = count > shape->spare ? count - shape->spare : 0;
    char spares[48] = "";

    if (shape->spare)
        snprintf(spares, sizeof spares, " beside %u spare%s", shape->spare,
                 shape->spare == 1 ? "" : "s");
    if (active % groups) {
        error_format(error, "%zu %s%s%s cannot form %u equal groups", active, noun,
                     active == 1 ? "" : "s", spares, groups);
        return REASON_BAD_REQUEST;
    }
    if (active / groups >= 2)
        return REASON_NONE;
    error_format(error, "a tree needs two members, and %s has %s %s%s",
                 groups > 1 ? "each group" : "the job", active ? "one" : "no", noun, spares);
    return REASON_TOO_FEW_HCAS;
}

static bool same_groups(const struct shape *a, const struct shape *b)
{
    return (a->groups <= 1 && b->groups <= 1) || (a->groups == b->groups && a->cyclic == b->cyclic);
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    return a->type == b->type && a->rails == b->rails && !strcmp(a->hcas, b->hcas) &&
           same_groups(a, b) && a->spare == b->spare;
}

bool shape_served_by(const struct shape *wanted, const struct shape *granted)
{
    return (wanted->type == TREE_ANY || wanted->type == granted->type) &&
           wanted->rails <= granted->rails &&
           (wanted->groups <= 1 || same_groups(wanted, granted)) &&
           (!wanted->spare || wanted->spare == granted->spare) &&
           (!wanted->hcas[0] || !strcmp(wanted->hcas, granted->hcas));
}
