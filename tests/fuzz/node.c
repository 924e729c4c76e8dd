/* What reaches sharp_an: sharp_am's datagrams, and the frames of hosts and strangers. */
#include <sys/eventfd.h>

#include "soft/an/group.h"
#include "tests/fuzz/fuzz.h"

#define JOB_KEY "00112233445566778899aabbccddeeff"

enum {
    HOSTS = 3,
    PEERS = HOSTS + 1, /* the last has not shown the key */
};

static struct an *an_new(void)
{
    static const struct an_settings settings = {.max_groups_per_tree = 2};
    static struct event_base *base;
    struct an *an = calloc(1, sizeof *an);

    REQUIRE(an && (base || (base = event_base_new())));
    an->settings = &settings;
    an->base = base;
    return an;
}

static void an_free(struct an *an)
{
    links_free(an);
    parts_sweep(an, true);
    REQUIRE(!an->part_count && !an->group_count && !an->connection_count && !an->stranger_count);
    json_object_put(an->control.last_reply);
    json_object_put(an->uses);
    free(an);
}

/* The bytes as they are, and then each line under the right key. No tree here gets a group. */
void fuzz_datagrams(const char *bytes, size_t count)
{
    static struct datagram datagram;
    struct strlist lines = fuzz_lines(bytes);
    struct an *an = an_new();

    an->control.offered_session = 1;
    control_handle(an, (const unsigned char *)bytes, count, "stranger");
    for (size_t i = 0; i < lines.count; i++) {
        json_object *message = json_parse_object(lines.items[i], strlen(lines.items[i]), NULL);
        if (message && datagram_seal(&datagram, message, 0) == 0)
            control_handle(an, datagram.bytes, datagram.length, "sharp_am");
        json_object_put(message);
    }
    strlist_free(&lines);
    an_free(an);
}

static void set_part(struct an *an, const char *members)
{
    struct buffer text = {0};

    buffer_printf(&text,
                  "{'tree':'t','key':'" JOB_KEY "','id':0,'share':1,'node_ids':9,"
                  "'node_streams':1,'streams':true,%s}",
                  members);
    for (char *at = text.data; (at = strchr(at, '\''));)
        *at = '"';
    json_object *operation = json_parse_object(buffer_text(&text), text.length, NULL);
    REQUIRE(part_set(an, operation, NULL) == 0);
    json_object_put(operation);
    buffer_free(&text);
}

/* Adapters 1 and 2 are on switch a, and adapter 3 is on b, the root. Returns the descriptor. */
static int connect_peer(struct an *an, unsigned peer, bool is_counted)
{
    struct hello hello = {.magic = FRAME_MAGIC,
                          .ranks = HOSTS,
                          .node = peer < 2 ? 0xa : 0xb,
                          .sender = peer + 1,
                          .tree = "t"};
    struct census census = census_of_rank(peer);
    int fd = eventfd(0, EFD_CLOEXEC);
    struct link *link = link_new(an, fd, LINK_STRANGER);

    REQUIRE(fd >= 0 && link && hello_sign(&hello, JOB_KEY));
    if (peer < HOSTS)
        group_admit(link, &hello);
    links_settle(an);
    if (is_counted) {
        struct packet *packet =
            packet_new((struct frame){.kind = FRAME_CENSUS, .length = sizeof census}, &census);
        group_receive(link, packet);
        packet_release(packet);
        links_settle(an);
    }
    return fd;
}

static void arrive(struct an *an, int fd, const char *bytes, size_t count)
{
    struct link *link;

    fuzz_arrive(bytes, count);
    LL_SEARCH_SCALAR(an->links, link, fd, fd);
    if (link)
        event_get_callback(link->readable)(fd, EV_READ, link);
}

/*
 * The first byte is odd if the group is to be ready. Pieces follow: a byte that names the peer, a
 * byte of length, and that much of the peer's stream.
 */
void fuzz_frames(const char *bytes, size_t count)
{
    struct an *an = an_new();
    int fds[PEERS];

    set_part(an,
             "'node':'b','children':[{'guid':'a','port':1,'switch':true},{'guid':'3','port':2}]");
    set_part(an, "'node':'a','parent':{'guid':'b','port':3},"
                 "'children':[{'guid':'1','port':1},{'guid':'2','port':2}]");
    for (unsigned peer = 0; peer < PEERS; peer++)
        fds[peer] = connect_peer(an, peer, peer < HOSTS - 1 + (*bytes & 1U));
    REQUIRE(an->group_count == 2 && part_find(an, 0xa, "t")->groups->ready == (*bytes & 1));
    for (size_t at = 1, length; fuzz_next_piece(bytes, count, at, &length); at += 2 + length) {
        if (length)
            arrive(an, fds[(unsigned char)bytes[at] % PEERS], bytes + at + 2, length);
        else
            links_tick(an);
    }
    an_free(an);
}
