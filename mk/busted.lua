-- Busted under this interpreter: the `busted` command may belong to another version of Lua.
table.insert(arg, 1, "--ignore-lua")
require "busted.runner" { standalone = false }
