-- Why is my kernel slow? Three ways to transpose a matrix, each predicted from its machine code, with no GPU.
local format = require "gpuexec.format"
local gx = require "gpuexec"

local SOURCE = [[
__global__ void transpose(const float *in, float *out, int n) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
#if PITCH
  __shared__ float tile[32][PITCH];
  for (int i = 0; i < 32; i += 8) tile[threadIdx.y + i][threadIdx.x] = in[(y + i) * n + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int i = 0; i < 32; i += 8) out[(y + i) * n + x] = tile[threadIdx.x][threadIdx.y + i];
#else
  for (int i = 0; i < 32; i += 8) out[x * n + y + i] = in[(y + i) * n + x];
#endif
}
]]

local toolkit, no_toolkit = require("gpuexec.kernel.toolkit").find()
local disassembler, no_disassembler = require("gpuexec.sass.program").disassembler()
if not (toolkit and disassembler) then
  print("This example compiles CUDA and reads its machine code, but: " .. (no_toolkit or no_disassembler))
  return
end

local n = 4096
local card = gx.gpu()
local input, output = gx.buffer("f32", n * n, { fill = "random" }), gx.buffer("f32", n * n)
for _, way in ipairs { { "Straight from memory", 0 }, { "Through a tile", 32 }, { "Through a padded tile", 33 } } do
  local run = gx.kernel { source = SOURCE, defines = { PITCH = way[2] } }
    :configure { grid = { n // 32, n // 32 }, block = { 32, 8 }, args = { input, output, n } }
  print(("== %s\n%s"):format(way[1], run:predict(card or "H200")))
  print(card and ("measured: %s\n"):format(format.seconds(run:measure().seconds)) or "not measured: no GPU here\n")
end
