/* gpuexec-worker: measures for a gpuexec process, so that a kernel's fault or overrun costs only this one. */
#include "cuda/channel.h"
#include "cuda/trial.h"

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

static int serve(int gpu) {
  close_inherited_descriptors();
  pthread_t watcher;
  if (pthread_create(&watcher, NULL, die_with_parent, NULL) != 0) return EXIT_FAILURE;
  /* It would defeat the gate, and a fault here is traced to its kernel anyway. */
  unsetenv("CUDA_LAUNCH_BLOCKING");

  gx_context context = {0};
  gx_trial trial = {.context = &context};
  gx_writer request = {0};
  gx_writer reply = {0};
  gx_error error;
  bool opened = gx_context_open(&context, gpu, &error);
  if (!opened) gx_write_failure(&reply, &error);
  while (gx_channel_receive(GX_WORKER_SOCKET, &request)) {
    if (opened) gx_trial_serve(&trial, request.data, request.size, &reply);
    (void)fflush(stdout); /* what kernels printed */
    if (!gx_channel_send(GX_WORKER_SOCKET, reply.data, reply.size)) break;
  }
  _exit(EXIT_SUCCESS);
}

#endif

int main(int count, char **arguments) {
  if (count == 3 && strcmp(arguments[1], GX_WORKER_PROTOCOL) == 0) {
#ifdef GX_HAVE_CUDA
    return serve((int)strtol(arguments[2], NULL, 10));
#endif
  }
  (void)fputs("gpuexec-worker is started by the gpuexec module of its own release, built with the CUDA toolkit\n",
              stderr);
  return 2;
}
