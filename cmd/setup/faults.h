/* What this release would reject in settings that a site already has. */
#ifndef CMD_SETUP_FAULTS_H
#define CMD_SETUP_FAULTS_H

/* Each returns a sentence that names the file and all its faults, or NULL if it has none. */
const char *faults_in_site_file(const char *name, const char *text);
const char *faults_in_plugin_line(const char *name, const char *line);

#endif
