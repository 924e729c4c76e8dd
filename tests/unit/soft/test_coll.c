/* libsharp_coll under a caller that ignores a refusal, as NVIDIA's plugin for NCCL does. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libsharp/coll/sharp/api/sharp_coll.h"
#include "tests/unit/unit.h"

static struct sharp_coll_reduce_spec on_gpu = {.sbuf_desc.mem_type = SHARP_MEM_TYPE_CUDA,
                                               .dtype = SHARP_DTYPE_FLOAT};

static void a_refusal_leaves_no_stale_request(void **state)
{
    void *requests[] = {state, state, state, state, state};

    assert_true(sharp_coll_do_barrier_nb(NULL, &requests[0]) < 0);
    assert_true(sharp_coll_do_bcast_nb(NULL, NULL, &requests[1]) < 0);
    assert_true(sharp_coll_do_allreduce_nb(NULL, &on_gpu, &requests[2]) < 0);
    assert_true(sharp_coll_do_reduce_scatter_nb(NULL, &on_gpu, &requests[3]) < 0);
    assert_true(sharp_coll_do_allgather_nb(NULL, NULL, &requests[4]) < 0);
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        assert_null(requests[i]);
    assert_int_equal(sharp_coll_req_free(NULL), SHARP_COLL_EINVAL);
}

static _Noreturn void poll_refused_collective(int error_fd)
{
    void *request = NULL;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(SIGSEGV, SIG_DFL); /* cmocka would go on with its tests in this child */
    dup2(error_fd, STDERR_FILENO);
    sharp_coll_do_allreduce_nb(NULL, &on_gpu, &request);
    _exit(sharp_coll_req_test(request));
}

static void polling_a_refused_collective_aborts_with_the_cause(void **state)
{
    char said[512] = "";
    int ends[2], status;

    (void)state;
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        poll_refused_collective(ends[1]);
    close(ends[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGABRT);
    assert_true(read(ends[0], said, sizeof said - 1) > 0);
    close(ends[0]);
    assert_non_null(strstr(said, "was refused: only plain buffers in host memory"));
}

static void memory_that_the_processor_cannot_read_is_not_registered(void **state)
{
    /* Registering does not look into the context. */
    struct sharp_coll_context *context = (struct sharp_coll_context *)state;
    char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *region = NULL;

    assert_ptr_not_equal(page, MAP_FAILED);
    assert_int_equal(sharp_coll_reg_mr(context, page, 1, &region), SHARP_COLL_ENOT_SUPP);
    assert_int_equal(sharp_coll_reg_mr(context, page, 0, &region), SHARP_COLL_SUCCESS);
    assert_int_equal(mprotect(page, 1, PROT_READ), 0);
    assert_int_equal(sharp_coll_reg_mr(context, page, 1, &region), SHARP_COLL_SUCCESS);
    munmap(page, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_leaves_no_stale_request),
        cmocka_unit_test(polling_a_refused_collective_aborts_with_the_cause),
        cmocka_unit_test(memory_that_the_processor_cannot_read_is_not_registered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
