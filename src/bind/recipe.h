#ifndef GX_BIND_RECIPE_H
#define GX_BIND_RECIPE_H

#include "util/recipe.h"

#include <lua.h>

/* Reads the table that buffer:recipe() returns. Pushes one value, which holds the list of patches: `recipe` is good
 * for as long as both that value and the table are alive. */
void gx_check_recipe(lua_State *L, int table, gx_recipe *recipe);

/* Adds the functions on recipes and elements, which need no card, to the table on top of the stack. */
void gx_add_recipe_functions(lua_State *L);

#endif
