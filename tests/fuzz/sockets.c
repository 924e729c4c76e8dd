/* Links and rails need no socket here. */
#include <errno.h>
#include <sys/socket.h>

#include "tests/fuzz/fuzz.h"

/* The linker puts these in place of the real calls. */
ssize_t fake_recvmsg(int fd, struct msghdr *message, int flags) __asm__("__wrap_recvmsg");
ssize_t fake_send(int fd, const void *bytes, size_t count, int flags) __asm__("__wrap_send");
ssize_t fake_sendmsg(int fd, const struct msghdr *message, int flags) __asm__("__wrap_sendmsg");

static struct {
    const char *bytes;
    size_t count;
} arriving;

void fuzz_arrive(const char *bytes, size_t count)
{
    arriving.bytes = bytes;
    arriving.count = count;
}

bool fuzz_next_piece(const char *bytes, size_t count, size_t at, size_t *length)
{
    if (at + 2 >= count)
        return false;
    *length = (unsigned char)bytes[at + 1];
    if (*length > count - at - 2)
        *length = count - at - 2;
    return true;
}

ssize_t fake_recvmsg(int fd, struct msghdr *message, int flags)
{
    size_t before = arriving.count;

    (void)fd;
    (void)flags;
    for (struct iovec *part = message->msg_iov; part < message->msg_iov + message->msg_iovlen;
         part++) {
        size_t count = part->iov_len < arriving.count ? part->iov_len : arriving.count;
        if (count)
            memcpy(part->iov_base, arriving.bytes, count);
        arriving.bytes += count;
        arriving.count -= count;
    }
    errno = EAGAIN;
    return before ? (ssize_t)(before - arriving.count) : -1;
}

ssize_t fake_send(int fd, const void *bytes, size_t count, int flags)
{
    static volatile char sink; /* so that ASan looks at both ends */

    (void)fd;
    (void)flags;
    if (count)
        sink = (char)(sink ^ ((const char *)bytes)[0] ^ ((const char *)bytes)[count - 1]);
    return (ssize_t)count;
}

ssize_t fake_sendmsg(int fd, const struct msghdr *message, int flags)
{
    ssize_t sent = 0;

    for (size_t i = 0; i < message->msg_iovlen; i++)
        sent += fake_send(fd, message->msg_iov[i].iov_base, message->msg_iov[i].iov_len, flags);
    return sent;
}
