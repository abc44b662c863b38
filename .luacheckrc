std = "lua54"
max_line_length = 120
codes = true
exclude_files = { "build*/" }
files["spec"] = { std = "+busted" }
-- Declarations for editors have parameters and no bodies.
files["lua/gpuexec/meta"] = { unused = false, unused_args = false }
