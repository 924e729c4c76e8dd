/*
 * The changes that setup makes to a file's text. Each leaves all other bytes alone, and returns the
 * same text if there is nothing to change. A NULL text is read as an empty one.
 */
#ifndef CMD_SETUP_EDITS_H
#define CMD_SETUP_EDITS_H

#include <stdbool.h>

#include "common/strlist.h"

/* Ends the lines that setup adds to Slurm's files. */
#define SETUP_MARK "# by sharp_cmd setup"

/* In one of our settings files: the value in force, or NULL. */
const char *setting_in(const char *text, const char *key);
/* Sets the key, or with a NULL value removes the line that is in force. */
const char *with_setting(const char *text, const char *key, const char *value);
/* Adds each key that the text sets, once. */
void setting_keys_in(const char *text, struct strlist *keys);

/* In a plugstack.conf: the line that loads our plugin, or NULL. */
const char *plugin_line_in(const char *text);
/* Replaces that line, adds it before all other plugins, or with NULL removes it. */
const char *with_plugin_line(const char *text, const char *line);
/* Adds the line's words, without its comment. */
void plugin_line_words(const char *line, struct strlist *words);
/* The value of the line's last KEY=VALUE with this key, or NULL. */
const char *plugin_argument(const char *line, const char *key);
/* Adds KEY=VALUE to the line, before its comment. */
const char *with_plugin_argument(const char *line, const char *key, const char *value);

/* Whether a value of PluginDir has the scheduler plugin's directory. */
bool names_steering(const char *plugin_dir);
/* In a file of Slurm's: puts that directory first. `stock` is for a file with no PluginDir. */
const char *with_steering(const char *text, const char *stock);
const char *without_steering(const char *text);

#endif
