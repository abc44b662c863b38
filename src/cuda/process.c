#include "cuda/process.h"

#include "cuda/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; // NOLINT(readability-redundant-declaration)

/* How long a worker may stall in the middle of a message, or take to die. */
enum { PATIENCE_SECONDS = 30 };

/* Moves a descriptor clear of the numbers that the worker is given, which are free if the host has closed them. */
static int raised(int descriptor) {
  int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, GX_WORKER_SOCKET + 1);
  close(descriptor);
  return copy;
}

static int spawn(pid_t *pid, const char *path, const char *task, int socket) {
  char *arguments[] = {(char *)path, GX_WORKER_PROTOCOL, (char *)task, NULL};
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  int problem = posix_spawn_file_actions_init(&actions);
  if (problem) return problem;
  problem = posix_spawnattr_init(&attributes);
  if (!problem) {
    /* Ctrl-C is for the caller to handle: it must not look like a crash of the kernel being measured. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    problem = posix_spawn_file_actions_adddup2(&actions, socket, GX_WORKER_SOCKET);
    if (!problem) problem = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!problem) problem = posix_spawn(pid, path, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
  }
  posix_spawn_file_actions_destroy(&actions);
  return problem;
}

bool gx_process_start(gx_process *process, const char *path, const char *task, gx_error *error) {
  int ends[2] = {-1, -1};
  pid_t pid = 0;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
    ends[0] = raised(ends[0]);
    ends[1] = raised(ends[1]);
  }
  int problem = ends[0] < 0 || ends[1] < 0 ? errno : spawn(&pid, path, task, ends[1]);
  if (ends[1] >= 0) close(ends[1]);
  if (problem) {
    char reason[128] = "";
    if (ends[0] >= 0) close(ends[0]);
    (void)!strerror_r(problem, reason, sizeof reason);
    return gx_fail(error, 0, "cannot start the worker %s: %s", path, reason);
  }
  struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
  setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  *process = (gx_process){pid, getpid(), ends[0]};
  return true;
}

bool gx_process_ready(const gx_process *process, double seconds) {
  struct pollfd watched = {process->socket, POLLIN, 0};
  return poll(&watched, 1, (int)(1e3 * seconds)) > 0;
}

int gx_process_stop(gx_process *process) {
  int status = -1;
  if (!process->pid) return status;
  /* A forked copy of the host doesn't own the worker, and a pid that the host has reaped may be another's by now. */
  if (process->parent == getpid() && waitpid(process->pid, &status, WNOHANG) == 0) {
    kill(process->pid, SIGKILL);
    for (int waited = 0; waited < 1000 * PATIENCE_SECONDS && waitpid(process->pid, &status, WNOHANG) == 0; waited++) {
      poll(NULL, 0, 1);
    }
  }
  close(process->socket);
  *process = (gx_process){0};
  return status;
}
