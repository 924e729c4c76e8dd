#include "spank/tally_note.h"

#include <stdio.h>
#include <string.h>

#include "common/textfile.h"
#include "common/whole_file.h"

bool tally_note_write(const char *path, const struct tally_note *note)
{
    json_object *json = json_object_new_object();

    json_put_int(json, "source", note->source);
    json_put_int(json, "segment", note->segment);
    json_put_int(json, "creator", note->creator);
    json_put_bool(json, "first_node", note->is_first_node);
    json_put_int(json, "ended", note->ended);
    json_put_text(json, "grant", note->grant);
    json_put_text(json, "key", note->key);
    json_put(json, "evidence", measured_to_json(&note->use));
    const char *text = json_text(json);
    bool is_written = text && whole_file_write_unsynced(path, text, strlen(text), 0600, NULL) == 0;
    json_object_put(json);
    return is_written;
}

bool tally_note_read(const char *path, struct tally_note *note)
{
    struct textfile file;

    if (textfile_open(&file, path, NULL) < 0)
        return false;
    json_object *json = json_parse_object(file.text, file.length, NULL);
    *note = (struct tally_note){
        .source = json_get_int(json, "source", 0),
        .segment = json_get_int(json, "segment", -1),
        .creator = json_get_int(json, "creator", 0),
        .is_first_node = json_get_bool(json, "first_node"),
        .ended = json_get_int(json, "ended", 0),
    };
    snprintf(note->grant, sizeof note->grant, "%s", json_get_text(json, "grant", ""));
    snprintf(note->key, sizeof note->key, "%s", json_get_text(json, "key", ""));
    json_object *evidence = json_get(json, "evidence", json_type_object);
    bool is_read = evidence && measured_from_json(evidence, &note->use, NULL) == 0;
    json_object_put(json);
    textfile_close(&file);
    return is_read;
}

static int64_t read_count(_Atomic uint64_t *counter)
{
    uint64_t count = atomic_load_explicit(counter, memory_order_relaxed);

    if (count > INT64_MAX)
        return INT64_MAX;
    return (int64_t)count;
}

bool tally_note_fill(struct tally_note *note, struct tally *tally)
{
    struct measured_use *use = &note->use;

    /* The job can overwrite these in the tally, so they are taken only for a batch script. */
    if (!*note->key) {
        memcpy(note->grant, tally->grant, sizeof note->grant);
        note->grant[sizeof note->grant - 1] = '\0';
        memcpy(note->key, tally->key, sizeof note->key);
        note->key[sizeof note->key - 1] = '\0';
    }
    *use = (struct measured_use){
        .has_report = read_count(&tally->is_loaded) > 0,
        .stood_aside = read_count(&tally->stood_aside) > 0,
        .is_partial = !note->ended,
        .sharp_collectives = read_count(&tally->sharp.collectives),
        .sharp_bytes = read_count(&tally->sharp.bytes),
        .other_collectives = read_count(&tally->other.collectives),
        .other_bytes = read_count(&tally->other.bytes),
    };
    if (!*note->key)
        return false;
    if (use->sharp_collectives || use->other_collectives)
        return true;
    /* Most nodes of a large job count nothing. One is enough to say that the plugin was loaded. */
    if (use->has_report)
        return note->is_first_node;
    return use->stood_aside && note->ended;
}
