/* What sharp_discover prints, and fabric.last holds. */
#include "tests/fuzz/fuzz.h"

#include "am/live/change.h"
#include "am/live/tracker.h"

static void check_detail(const char *verb, const char *item)
{
    REQUIRE(*verb && text_is_utf8(item, strlen(item)));
}

/* The daemon saves what it believes, and must find the same after a restart. */
static void require_read_back(const struct builder *believed)
{
    struct survey again = {.builder.source = "saved"};
    char *text = survey_write(&(struct survey){.builder = *believed}, NULL);

    REQUIRE(text && survey_read(&again, text, strlen(text), NULL) == 0);
    REQUIRE(again.builder.link_count == believed->link_count);
    survey_free(&again);
    free(text);
}

/* Replaces *fabric if the look has changed it. */
static void follow(struct tracker *tracker, struct fabric **fabric, int64_t now_ms,
                   const struct survey *survey)
{
    struct buffer summary = {0};
    struct tracker_news news;
    struct error error;

    if (tracker_take(tracker, survey, false, now_ms, &news, &error) < 0 || !news.changed)
        return;
    require_read_back(&tracker->believed);
    struct fabric *after = builder_finish(&tracker->believed, &tracker->settings->model, &error);
    if (!after)
        return;
    if (*fabric)
        fabric_describe_change(*fabric, after, &summary, check_detail);
    buffer_free(&summary);
    fabric_free(*fabric);
    *fabric = after;
}

/* Surveys with a form feed between them. Each is seen three times, which is enough to believe it.
 */
void fuzz_survey(const char *bytes, size_t count)
{
    struct am_settings settings;
    struct tracker tracker = {.settings = &settings};
    struct fabric *fabric = NULL;
    struct error error;
    int64_t now_ms = 0;

    REQUIRE(am_settings_init(&settings, NULL) == 0);
    for (size_t at = 0, length; at < count; at += length + 1) {
        struct survey survey = {.builder.source = "input"};
        const char *end = memchr(bytes + at, '\f', count - at);
        length = end ? (size_t)(end - bytes) - at : count - at;
        bool is_whole = survey_read(&survey, bytes + at, length, &error) == 0;
        for (int look = 0; is_whole && look < 3; look++)
            follow(&tracker, &fabric, now_ms += 20000, &survey);
        survey_free(&survey);
    }
    fabric_free(fabric);
    tracker_free(&tracker);
    am_settings_free(&settings);
}
