#include "bind/recipe.h"
#include "bind/topics.h"

void gx_open_cuda(lua_State *L) {
  lua_newtable(L);
  gx_add_recipe_functions(L);
}
