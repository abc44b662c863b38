#include "cuda/channel.h"

#include <errno.h>
#include <sys/socket.h>

static bool transfer(int socket, char *bytes, size_t size, bool sending) {
  while (size > 0) {
    ssize_t moved = sending ? send(socket, bytes, size, MSG_NOSIGNAL) : recv(socket, bytes, size, 0);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes += moved;
    size -= (size_t)moved;
  }
  return true;
}

bool gx_channel_send(int socket, const void *message, size_t size) {
  return transfer(socket, (char *)&size, sizeof size, true) && transfer(socket, (char *)message, size, true);
}

bool gx_channel_receive(int socket, gx_writer *message) {
  size_t size = 0;
  gx_writer_clear(message);
  if (!transfer(socket, (char *)&size, sizeof size, false)) return false;
  char *space = gx_write_space(message, size);
  return space && transfer(socket, space, size, false);
}
