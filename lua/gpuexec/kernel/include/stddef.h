// The compiler's own size types, under std as well.
namespace std {
using ::ptrdiff_t;
using ::size_t;
} // namespace std
