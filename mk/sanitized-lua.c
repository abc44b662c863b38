/* Preloaded into Lua, after ASan's runtime, by `make sanitize`. */
#include <dlfcn.h>
#include <stdlib.h>

/* The compilers and other programs that specs start are not ours to check. */
__attribute__((constructor)) static void stop_preloading(void) {
  unsetenv("LD_PRELOAD");
}

/* Leaks are reported after Lua has closed its modules, and can be traced only into one that is still loaded. */
int dlclose(void *handle) {
  (void)handle;
  return 0;
}
