#include "spank/facts/tallies.h"

#include <dirent.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <unistd.h>

#include "common/clock.h"
#include "spank/tally_note.h"
#include "spank/text.h"

enum {
    RUNNING_EVERY_MS = 30 * 1000,
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 15 * 1000,
    CALL_TIMEOUT_MS = 2000,
    /* The node's ports must be watched too, so further notes wait for the next round. */
    MAX_ROUND_MS = 1000,
    GIVE_UP_SECONDS = 24 * 3600,
};

enum delivery {
    DELIVERY_DONE,   /* the counts are on sharp_am's disk, or it will never take them */
    DELIVERY_REPEAT, /* they are not saved yet */
    DELIVERY_FAILED,
};

static enum delivery deliver(const struct site *site, const struct tally_note *note)
{
    struct client client = site_client(site, NULL);
    json_object *request = request_new("measured");
    enum delivery delivery = DELIVERY_FAILED;

    json_put_text(request, "grant", note->grant);
    json_put_text(request, "key", note->key);
    json_put_int(request, "source", note->source);
    json_put(request, "evidence", measured_to_json(&note->use));
    json_object *reply = client_exchange(&client, request, CALL_TIMEOUT_MS, NULL);
    if (json_get_bool(reply, "saved") || json_has_text(reply, "error", "wrong_key") ||
        json_has_text(reply, "error", "bad_request"))
        delivery = DELIVERY_DONE;
    else if (json_get_bool(reply, "ok"))
        delivery = DELIVERY_REPEAT;
    json_object_put(reply);
    return delivery;
}

static bool tally_exists(const struct tally_note *note)
{
    struct shmid_ds status;

    if (shmctl((int)note->segment, IPC_STAT, &status) < 0)
        return false;
    return status.shm_cpid == note->creator && status.shm_segsz == sizeof(struct tally);
}

/* Turns the note of a killed slurmstepd into one that tells sharp_am that counts are missing. */
static void note_loss(const char *path)
{
    struct tally_note note;

    /* slurmstepd writes the last counts before it lets go of the tally, so it may just have. */
    if (!tally_note_read(path, &note) || note.ended)
        return;
    note.ended = clock_wall_us() / 1000000;
    note.use.is_partial = true;
    if (!*note.key || !tally_note_write(path, &note))
        unlink(path);
}

/* A step's first counts go at once, so that sharp_am misses its last ones if the node dies. */
static bool is_due(const struct tallies *tallies, int64_t source)
{
    for (size_t i = 0; i < tallies->sent_count; i++)
        if (tallies->sent[i] == source)
            return false;
    return tallies->sent_count < COUNT_OF(tallies->sent);
}

/* Returns false if sharp_am did not answer. */
static bool send_running(struct tallies *tallies, const struct site *site, const char *path,
                         struct tally_note *note)
{
    if (!tally_exists(note)) {
        note_loss(path);
        return true;
    }
    if (!is_due(tallies, note->source))
        return true;
    struct tally *tally = shmat((int)note->segment, NULL, SHM_RDONLY);
    if ((intptr_t)tally == -1)
        return true;
    bool has_news = tally_note_fill(note, tally);
    shmdt(tally);
    if (!has_news)
        return true;
    if (deliver(site, note) == DELIVERY_FAILED)
        return false;
    tallies->sent[tallies->sent_count++] = note->source;
    return true;
}

/* Returns false if sharp_am did not answer. */
static bool send_ended(const struct site *site, const char *path, const struct tally_note *note)
{
    enum delivery delivery = DELIVERY_DONE;

    if (clock_wall_us() / 1000000 - note->ended < GIVE_UP_SECONDS)
        delivery = deliver(site, note);
    if (delivery == DELIVERY_DONE)
        unlink(path);
    return delivery != DELIVERY_FAILED;
}

/* Several slurmds of one host may share the directory. */
static bool is_note_of(const char *name, const char *node)
{
    const char *suffix = strrchr(name, '.');

    if (!suffix || strcmp(suffix, TALLY_NOTE_SUFFIX))
        return false;
    return has_prefix(name, node) && name[strlen(node)] == '@';
}

void tallies_send(struct tallies *tallies, const struct site *site, const char *node)
{
    int64_t now = clock_steady_ms();
    bool is_answered = true;
    struct tally_note note;
    struct dirent *entry;
    char path[PATH_MAX];

    if (now < tallies->rests_until_ms || !site->node_state_dir)
        return;
    DIR *directory = opendir(site->node_state_dir);
    if (!directory)
        return;
    if (now >= tallies->running_due_ms) {
        tallies->running_due_ms = now + RUNNING_EVERY_MS;
        tallies->sent_count = 0;
    }
    while (is_answered && clock_steady_ms() < now + MAX_ROUND_MS && (entry = readdir(directory))) {
        if (!is_note_of(entry->d_name, node))
            continue;
        snprintf(path, sizeof path, "%s/%s", site->node_state_dir, entry->d_name);
        if (!tally_note_read(path, &note))
            continue;
        if (note.ended)
            is_answered = send_ended(site, path, &note);
        else
            is_answered = send_running(tallies, site, path, &note);
    }
    closedir(directory);
    if (is_answered) {
        tallies->retry_ms = 0;
        return;
    }
    tallies->retry_ms = MIN(LAST_RETRY_MS, MAX(FIRST_RETRY_MS, 2 * tallies->retry_ms));
    tallies->rests_until_ms = clock_steady_ms() + tallies->retry_ms;
}
