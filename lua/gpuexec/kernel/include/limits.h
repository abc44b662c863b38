// The toolkit's limits of the integer types.
#include <cuda/std/climits>
