/* Names of hosts and adapters: what a node's description says, and how names compare. */
#ifndef MODEL_FABRIC_NAMES_H
#define MODEL_FABRIC_NAMES_H

#include <stddef.h>

/* Part of a longer text, which it borrows. */
struct name {
    const char *text;
    size_t length;
};

/* Of "n1.example.org mlx5_0": n1, example.org and mlx5_0. What it does not say is empty. */
struct naming {
    struct name host, domain, adapter;
};

struct name name_of(const char *text);
/* Splits a host's name into .host and .domain. */
struct naming naming_of_host(struct name name);
/* The first word is the host and the second the adapter; a factory's text names no host. */
struct naming naming_of_description(const char *description);
/* The same for a name from the host map, where a lone word is a host whatever it is. */
struct naming naming_of_map_entry(const char *name);

/* Orders without regard to case, and numbers by size: n9 comes before N10. */
int name_compare(struct name a, struct name b);

#endif
