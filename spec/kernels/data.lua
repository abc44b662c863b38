-- Buffers and sizes that the suite's kernels share.
local gx = require "gpuexec"

local data = {}

function data.random(type, count, seed, min, max)
  return gx.buffer(type, count, { fill = "random", seed = seed, min = min, max = max })
end

function data.floats(count, seed)
  return data.random("f32", count, seed or 1)
end

function data.halves(count, seed)
  return data.random("f16", count, seed or 1)
end

--- Integers below `limit`.
function data.indices(count, limit, seed)
  return data.random("i32", count, seed or 1, 0, limit - 1)
end

function data.output(count, type)
  return gx.buffer(type or "f32", count)
end

function data.blocks(count, block)
  return (count + block - 1) // block
end

return data
