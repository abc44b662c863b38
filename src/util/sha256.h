#ifndef GX_UTIL_SHA256_H
#define GX_UTIL_SHA256_H

#include <stddef.h>
#include <stdint.h>

enum { GX_SHA256_BYTES = 32 };

/* FIPS 180-4. It lives here so that the model needs no library beyond C's. */
void gx_sha256(const void *data, size_t size, uint8_t digest[GX_SHA256_BYTES]);

#endif
