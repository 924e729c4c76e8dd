#include "am/store/etcd_causes.h"

#include <string.h>

#define WANTS_LOGIN "etcd has authentication on, so set etcd_login_file"

/* The texts are those of etcd's api/v3rpc/rpctypes/error.go and server/embed/serve.go. */
static const struct {
    const char *sign;
    enum etcd_fault fault;
    const char *meaning;
} replies[] = {
    {"database space exceeded", ETCD_FULL,
     "etcd's quota is full: run etcdctl compact, defrag and alarm disarm, and start etcd with "
     "--auto-compaction-retention"},
    {"has been compacted", ETCD_COMPACTED, "that revision is gone"},
    {"user name is empty", ETCD_WANTS_LOGIN, WANTS_LOGIN},
    {"invalid auth token", ETCD_WANTS_LOGIN, "the login has run out"},
    {"revision of auth store is old", ETCD_WANTS_LOGIN, "the login has run out"},
    {"invalid user ID or password", ETCD_REFUSES, "correct etcd_login_file"},
    {"permission denied", ETCD_REFUSES,
     "the user of etcd_login_file needs a role with readwrite on all keys under etcd_prefix"},
    {"CommonName of client", ETCD_REFUSES,
     "with authentication on, etcd's gateway takes only certificates without a CN: use such an "
     "etcd_cert_file, and etcd_login_file"},
};

enum etcd_fault etcd_explain_transport(CURLcode code, const char *detail, struct error *cause)
{
    const char *meaning = NULL;

    if (!*detail)
        detail = curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        meaning = "its certificate is not accepted: check etcd_ca_file, the certificate's dates, "
                  "and that it names the host as etcd_endpoints does";
    else if (code == CURLE_SSL_CACERT_BADFILE)
        meaning = "etcd_ca_file cannot be used";
    else if (code == CURLE_SSL_CERTPROBLEM || strstr(detail, "private key"))
        meaning = "etcd_cert_file or etcd_key_file cannot be used";
    else if (strstr(detail, "alert") && (strstr(detail, "certificate") || strstr(detail, " ca")))
        meaning = "it refuses our certificate: etcd_cert_file must be in date, allow clientAuth, "
                  "and be signed by etcd's --trusted-ca-file";
    else if (strstr(detail, "wrong version number"))
        meaning = "it speaks no TLS at that port";
    if (meaning) {
        error_format(cause, "%s (%s)", meaning, detail);
        return ETCD_REFUSES;
    }
    if (code == CURLE_OPERATION_TIMEDOUT)
        error_format(cause, "no answer in time, as when etcd has no quorum");
    else
        error_format(cause, "%s", curl_easy_strerror(code));
    return ETCD_SILENT;
}

enum etcd_fault etcd_explain_reply(long status, struct error *cause)
{
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        if (!strstr(cause->text, replies[i].sign))
            continue;
        error_format(cause, "%s (%s)", replies[i].meaning, cause->text);
        return replies[i].fault;
    }
    if (status == 404 && !strstr(cause->text, "etcdserver:")) {
        error_format(cause, "it has no JSON gateway at /v3 (HTTP 404): that needs etcd 3.4 or "
                            "later, with enable-grpc-gateway: true if it has a --config-file");
        return ETCD_REFUSES;
    }
    /* What the server itself says starts with its name. Anything else is the gateway's. */
    if (status == 503 && !strstr(cause->text, "etcdserver:")) {
        error_format(cause,
                     "its gateway cannot reach it. Unless etcd is stopping, its own --cert-file "
                     "must allow clientAuth and be signed by its --trusted-ca-file (%s)",
                     cause->text);
        return ETCD_REFUSES;
    }
    return ETCD_SILENT;
}
