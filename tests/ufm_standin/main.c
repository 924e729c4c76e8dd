/*
 * ufm_standin DIRECTORY PORT [CERTIFICATE KEY]: serves on 127.0.0.1, one request a connection.
 * Tests steer and watch it through files in the directory:
 *
 * - port: written once it listens
 * - login: the API's prefix, a space, and the Authorization header's value that it expects
 * - state.json: read and written at each request, under an flock of the directory
 * - in_memory: if it is there at the start, the state is read once and never written
 * - clients.pem: if it is there at the start, clients need a certificate signed by this one
 * - requests: one line of JSON for each request
 * - METHOD: a fault for requests of that method; METHOD.once is taken away when it strikes
 *
 * Faults: "status N" does nothing and answers N; "garbage" answers 200 and no JSON; "echo" answers
 * 400 and the request's head; "lose" acts and gives no answer; "hold" waits for a file named go,
 * and then acts; "stall" acts, and then waits for that file.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "tests/ufm_standin/standin.h"

enum {
    LINE_SIZE = 16384,
    MAX_BODY = 1 << 20,
};

struct request {
    char method[16], path[LINE_SIZE], login[LINE_SIZE];
    struct buffer head;
    json_object *body;
};

static json_object *kept_state; /* with in_memory */

static bool read_line_of(const char *path, char line[LINE_SIZE])
{
    FILE *file = fopen(path, "re");
    bool found = file && fgets(line, LINE_SIZE, file);

    if (file)
        fclose(file);
    line[found ? strcspn(line, "\n") : 0] = '\0';
    return found;
}

static bool read_request(BIO *peer, struct request *request)
{
    static char body[MAX_BODY + 1];
    char line[LINE_SIZE];
    long length = 0, got = 0;

    if (BIO_gets(peer, line, sizeof line) <= 0 ||
        sscanf(line, "%15s %16383s", request->method, request->path) != 2)
        return false;
    while (BIO_gets(peer, line, sizeof line) > 2) {
        buffer_printf(&request->head, "%s", line);
        sscanf(line, "Authorization: %16383[^\r]", request->login);
        if (!strncasecmp(line, "Content-Length:", strlen("Content-Length:")))
            length = strtol(strchr(line, ':') + 1, NULL, 10);
    }
    for (int count; got < length && length <= MAX_BODY; got += count)
        if ((count = BIO_read(peer, body + got, (int)(length - got))) <= 0)
            return false;
    body[got] = '\0';
    request->body = json_tokener_parse(body);
    return true;
}

static void record(const struct request *request)
{
    json_object *line = json_object_new_object();
    int fd = open("requests", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    json_put_text(line, "method", request->method);
    json_put_text(line, "path", request->path);
    if (request->body)
        json_put(line, "body", json_object_get(request->body));
    flock(fd, LOCK_EX);
    dprintf(fd, "%s\n", json_text(line));
    close(fd);
    json_object_put(line);
}

static void take_fault(const char *method, char fault[LINE_SIZE])
{
    char once[32];

    snprintf(once, sizeof once, "%s.once", method);
    if (!read_line_of(once, fault) || unlink(once) < 0)
        read_line_of(method, fault);
}

static void wait_for_go(void)
{
    while (access("go", F_OK) < 0)
        clock_sleep_ms(20);
}

static struct answer act(struct request *request)
{
    char expected[LINE_SIZE], *login = expected;

    read_line_of("login", expected);
    const char *prefix = strsep(&login, " ");
    size_t length = strlen(prefix);
    if (!login || strcmp(login, request->login) || strncmp(request->path, prefix, length) ||
        request->path[length] != '/')
        return (struct answer){401, NULL};
    if (kept_state)
        return route(kept_state, request->method, request->path + length, request->body);
    int lock = open(".", O_RDONLY | O_CLOEXEC);
    flock(lock, LOCK_EX);
    json_object *state = json_object_from_file("state.json");
    if (!state)
        state = json_object_new_object();
    struct answer answer = route(state, request->method, request->path + length, request->body);
    if (json_object_to_file("state.new", state) < 0 || rename("state.new", "state.json") < 0)
        answer.status = 500;
    json_object_put(state);
    close(lock);
    return answer;
}

static void respond(BIO *peer, int status, const char *body)
{
    BIO_printf(peer, "HTTP/1.1 %d Status\r\nContent-Length: %zu\r\nConnection: close\r\n%s\r\n",
               status, strlen(body), status / 100 == 3 ? "Location: /elsewhere\r\n" : "");
    BIO_puts(peer, body);
    (void)BIO_flush(peer);
}

static void serve(BIO *peer)
{
    static struct request request;
    char fault[LINE_SIZE];

    buffer_free(&request.head);
    json_object_put(request.body);
    request.body = NULL;
    request.login[0] = '\0';
    if (!read_request(peer, &request))
        return;
    take_fault(request.method, fault);
    record(&request);
    if (!strncmp(fault, "status ", strlen("status "))) {
        respond(peer, (int)strtol(fault + strlen("status "), NULL, 10), "a fault on purpose");
    } else if (!strcmp(fault, "garbage")) {
        respond(peer, 200, "<html>Please log in</html>");
    } else if (!strcmp(fault, "echo")) {
        respond(peer, 400, buffer_text(&request.head));
    } else {
        if (!strcmp(fault, "hold"))
            wait_for_go();
        struct answer answer = act(&request);
        if (!strcmp(fault, "stall"))
            wait_for_go();
        if (strcmp(fault, "lose"))
            respond(peer, answer.status, answer.body ? json_text(answer.body) : "");
        json_object_put(answer.body);
    }
}

static int listen_on(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return -1;
    FILE *file = fopen("port", "we");
    if (!file)
        return -1;
    fprintf(file, "%d\n", ntohs(address.sin_port));
    return fclose(file) == 0 ? fd : -1;
}

/* Each request has a process, which dies with the server. */
static void serve_in_child(int listener, int fd, SSL_CTX *tls)
{
    pid_t parent = getpid();

    if (fork() != 0)
        return;
    close(listener);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
        BIO *peer = BIO_new_socket(fd, BIO_CLOSE);
        serve(BIO_push(BIO_new(BIO_f_buffer()), tls ? BIO_push(BIO_new_ssl(tls, 0), peer) : peer));
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    SSL_CTX *tls = argc == 5 ? SSL_CTX_new(TLS_server_method()) : NULL;
    int listener;

    if (argc != 3 && !(tls && SSL_CTX_use_certificate_chain_file(tls, argv[3]) == 1 &&
                       SSL_CTX_use_PrivateKey_file(tls, argv[4], SSL_FILETYPE_PEM) == 1)) {
        fputs("Usage: ufm_standin DIRECTORY PORT [CERTIFICATE KEY], the last two in PEM\n", stderr);
        return 2;
    }
    if (chdir(argv[1]) < 0 || (listener = listen_on((uint16_t)strtol(argv[2], NULL, 10))) < 0) {
        perror("ufm_standin");
        return 1;
    }
    if (access("in_memory", F_OK) == 0)
        kept_state = json_object_from_file("state.json");
    if (tls && SSL_CTX_load_verify_locations(tls, "clients.pem", NULL) == 1)
        SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        int fd = accept(listener, NULL, NULL);
        if (fd >= 0 && kept_state) {
            BIO *peer = BIO_push(BIO_new(BIO_f_buffer()), BIO_new_socket(fd, BIO_CLOSE));
            serve(peer);
            BIO_free_all(peer);
        } else if (fd >= 0) {
            serve_in_child(listener, fd, tls);
            close(fd);
        }
    }
}
