-- Where each public name lives: a module and a function of it.
local homes = {
  device = "device.resolve", devices = "device.list", gpu = "device.live", gpus = "device.all_live",
  occupancy = "occupancy.calculate", best_block_size = "occupancy.best_block_size",
  max_registers = "occupancy.max_registers", max_shared = "occupancy.max_shared", waves = "occupancy.waves",
  coalesce = "access.coalesce", bank_conflicts = "access.bank_conflicts",
  workload = "workload.new", calibrate = "calibrate.run",
  kernel = "kernel.new", buffer = "buffer.new", use_gpu = "gpu.select", gemm = "gemm.new",
  sweep = "sweep.run", range = "sweep.range", powers = "sweep.powers",
  load_journal = "sweep.load_journal", merge_journals = "sweep.merge_journals",
}

return setmetatable({ version = "0.1.0" }, {
  __index = function(gx, name)
    if homes[name] then
      local module, field = homes[name]:match "^(.*)%.(.*)$"
      gx[name] = require("gpuexec." .. module)[field]
      return gx[name]
    end
  end,
})
