#ifndef GX_CUDA_PROCESS_H
#define GX_CUDA_PROCESS_H

#include "cuda/library.h"

#include <sys/types.h>

/* The caller's side of a worker process. Zeroed, or once stopped, it has no pid. */
typedef struct {
  pid_t pid, parent;
  int socket;
} gx_process;

/* `task` is a card's index, or "compile" and the path of NVRTC. */
bool gx_process_start(gx_process *process, const char *path, const char *task, gx_error *error);
/* Whether there is something to receive, the end included. A signal cuts the wait short. */
bool gx_process_ready(const gx_process *process, double seconds);
/* Kills it if it still runs, and waits until it has let go of the card. Gives waitpid's status, or -1. */
int gx_process_stop(gx_process *process);

#endif
