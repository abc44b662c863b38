/* gpuexec-worker: measures for a gpuexec process, so that a kernel's fault or overrun costs only this one; or compiles
 * for one of its threads. */
#include "cuda/channel.h"
#include "cuda/helpers.h"
#include "cuda/timer.h"
#include "cuda/trial.h"
#include "worker/compile.h"

#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef GX_HAVE_CUDA

/* Holding the host's other files would keep its pipes open and its locks taken. */
static void close_inherited_descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  if (!folder) return;
  for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
    long descriptor = strtol(entry->d_name, NULL, 10);
    if (descriptor > GX_WORKER_SOCKET && descriptor != dirfd(folder)) close((int)descriptor);
  }
  closedir(folder);
}

/* Ends the process even while the main thread waits for a kernel. PR_SET_PDEATHSIG won't do: it follows the thread
 * that started us. The parent is checked too, since a fork of it may hold the socket open. */
static void *die_with_parent(void *unused) {
  pid_t parent = getppid();
  struct pollfd hangup = {GX_WORKER_SOCKET, 0, 0};
  while (poll(&hangup, 1, 200) <= 0 && getppid() == parent)
    continue;
  _exit(EXIT_SUCCESS);
  return unused;
}

/* What the first measurement would wait for, done while its kernel compiles. A failure shows again there. */
static void warm_up(gx_context *context) {
  gx_error ignored;
  unsigned long long reasons = 0;
  if (!gx_context_enter(context, &ignored)) return;
  gx_helpers_load(context, &ignored);
  gx_clock_reasons(context, &reasons);
  gx_context_leave(context);
}

static void measure(int gpu, gx_writer *request, gx_writer *reply) {
  /* It would defeat the gate, and a fault here is traced to its kernel anyway. */
  unsetenv("CUDA_LAUNCH_BLOCKING");
  gx_context context = {.keeps_spares = true};
  gx_trial trial = {.context = &context};
  gx_error error;
  bool opened = gx_context_open(&context, gpu, &error);
  if (opened) warm_up(&context);
  if (!opened) gx_write_failure(reply, &error);
  while (gx_channel_receive(GX_WORKER_SOCKET, request)) {
    if (opened) gx_trial_serve(&trial, request->data, request->size, reply);
    (void)fflush(stdout); /* what kernels printed */
    if (!gx_channel_send(GX_WORKER_SOCKET, reply->data, reply->size)) break;
  }
}

/* The caller's own copy of NVRTC, which a host program may have chosen. */
static void compile(const char *library, gx_writer *request, gx_writer *reply) {
  gx_error ignored;
  bool loaded = gx_library_load(library, NULL, 0, NULL, &ignored);
  while (loaded && gx_channel_receive(GX_WORKER_SOCKET, request)) {
    gx_serve_compilation(request->data, request->size, reply);
    if (!gx_channel_send(GX_WORKER_SOCKET, reply->data, reply->size)) break;
  }
}

static int serve(const char *task) {
  static const char compiling[] = "compile ";
  close_inherited_descriptors();
  pthread_t watcher;
  if (pthread_create(&watcher, NULL, die_with_parent, NULL) != 0) return EXIT_FAILURE;
  gx_writer request = {0}, reply = {0};
  if (strncmp(task, compiling, strlen(compiling)) == 0) {
    compile(task + strlen(compiling), &request, &reply);
  } else {
    measure((int)strtol(task, NULL, 10), &request, &reply);
  }
  _exit(EXIT_SUCCESS);
}

#endif

int main(int count, char **arguments) {
  if (count == 3 && strcmp(arguments[1], GX_WORKER_PROTOCOL) == 0) {
#ifdef GX_HAVE_CUDA
    return serve(arguments[2]);
#endif
  }
  (void)fputs("gpuexec-worker is started by the gpuexec module of its own release, built with the CUDA toolkit\n",
              stderr);
  return 2;
}
