/* Stands in for CUPTI on a system that keeps the counters for its administrators. */
#include "cuda/cupti.h"

#ifdef GX_HAVE_CUPTI

#define REFUSE(name)                                                                                                   \
  CUptiResult mock_##name(void) __asm__(#name);                                                                        \
  CUptiResult mock_##name(void) {                                                                                      \
    return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;                                                                        \
  }
GX_CUPTI_FUNCTIONS(REFUSE)

#endif
