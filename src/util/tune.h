#ifndef GX_TUNE_H
#define GX_TUNE_H
#include <stdio.h>
#include <stdlib.h>
#define TUNE(x)                                                                                                        \
  ({                                                                                                                   \
    static double v_;                                                                                                  \
    static int s_;                                                                                                     \
    if (!s_) {                                                                                                         \
      const char *e_ = getenv("T_" #x);                                                                                \
      v_ = e_ ? atof(e_) : (x);                                                                                        \
      s_ = 1;                                                                                                          \
    }                                                                                                                  \
    v_;                                                                                                                \
  })
#endif
