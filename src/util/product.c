#include "util/product.h"

#include "util/element.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* f32 holds every f16 exactly. */
static float half_at(const unsigned char *values, size_t index) {
  return (float)gx_element_to_double(GX_TYPE_F16, gx_element_load(values + 2 * index, 2));
}

static void load_columns(float *columns, const unsigned char *b, size_t k, size_t n) {
  for (size_t d = 0; d < k; d++) {
    for (size_t x = 0; x < n; x++)
      columns[x * k + d] = half_at(b, d * n + x);
  }
}

/* Tensor cores truncate as they accumulate, so their error grows faster than rounding's would. */
static bool agrees(double found, const float *row, const float *column, size_t k, double *expected) {
  double sum = 0;
  double magnitude = 0;
  for (size_t d = 0; d < k; d++) {
    const double term = (double)row[d] * column[d];
    sum += term;
    magnitude += fabs(term);
  }
  *expected = sum;
  return fabs(found - sum) <= (8 + sqrt((double)k)) * FLT_EPSILON * magnitude;
}

bool gx_products_agree(const gx_products *products, size_t step, float *scratch, gx_product_mismatch *mismatch) {
  const size_t m = products->m;
  const size_t n = products->n;
  const size_t k = products->k;
  float *row = scratch;
  float *columns = scratch + k;
  for (size_t y = 0; y < products->count * m; y++) {
    if (y % m == 0) load_columns(columns, products->b + 2 * (y / m) * k * n, k, n);
    for (size_t d = 0; d < k; d++)
      row[d] = half_at(products->a, y * k + d);
    const bool last_row = y % m == m - 1;
    for (size_t x = 0; x < n; x++) {
      const size_t index = y * n + x;
      float found = 0;
      memcpy(&found, products->c + sizeof found * index, sizeof found);
      if ((last_row || x == n - 1 || index % step == 0 || !isfinite(found)) &&
          !agrees(found, row, columns + x * k, k, &mismatch->expected)) {
        mismatch->index = index;
        mismatch->found = found;
        return false;
      }
    }
  }
  return true;
}
