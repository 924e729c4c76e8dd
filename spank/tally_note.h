/*
 * A measured step's note in node_state_dir, from its slurmstepd to the node's reporter. While the
 * step runs it says where the tally is. Afterwards it has the last counts, until sharp_am has them.
 */
#ifndef SPANK_TALLY_NOTE_H
#define SPANK_TALLY_NOTE_H

#include "common/measured.h"
#include "common/tally.h"

/* A note's name is NODE@SOURCE.tally. */
#define TALLY_NOTE_SUFFIX ".tally"

struct tally_note {
    int64_t source;           /* random; tells this step on this node from all others */
    int64_t segment, creator; /* the tally's id, and slurmstepd's pid, since ids are used again */
    bool is_first_node;
    int64_t ended; /* in seconds; 0 while the step runs */
    char grant[sizeof((struct tally *)0)->grant], key[sizeof((struct tally *)0)->key];
    struct measured_use use;
};

/* Both return false on failure. */
bool tally_note_write(const char *path, const struct tally_note *note);
bool tally_note_read(const char *path, struct tally_note *note);
/* Copies the counts, and a grant and key that the note lacks. Returns whether they tell anything.
 */
bool tally_note_fill(struct tally_note *note, struct tally *tally);

#endif
