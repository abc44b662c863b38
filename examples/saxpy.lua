-- Your own CUDA kernel: its resources and predicted time with no GPU, and with one, its checked result and real time.
local gx = require "gpuexec"

local toolkit, no_toolkit = require("gpuexec.kernel.toolkit").find()
if not toolkit then
  print("This example compiles CUDA. " .. no_toolkit)
  return
end

local card, no_card = gx.gpu()
local device = card or gx.device "H200"
local n, a = 1 << 24, 2

local saxpy = gx.kernel { file = (arg[0]:match "^.*/" or "") .. "saxpy.cu", name = "saxpy" }
local x = gx.buffer("f32", n, { fill = "random" })
local y = gx.buffer("f32", n, { fill = 1 })
local run = saxpy:configure {
  grid = n // 256,
  block = 256,
  args = { a, x, y, n },
  check = function(read)
    local first, expected = n - 999, {}
    for i, value in ipairs(x:read(first, n)) do
      expected[i] = a * value + 1
    end
    return read(y):compare(expected, { first = first, last = n })
  end,
}

print(("%s: %s"):format(run, saxpy:resources(device)))
print(run:occupancy(device))

if card then
  print(run:compare())
  run:launch()
  print(("After one launch, y[1] = %g * %g + 1 = %g"):format(a, x:get(1), y:get(1)))
else
  print(run:predict(device))
  print("Not measured: " .. no_card)
end
