-- What all experiments share, whatever they are made of.
local check = require "gpuexec.check"
local result = require "gpuexec.result"

local experiment = {}

---@class gpuexec.Experiment
---@field predict fun(self, device: any, options?: table): gpuexec.Result
---@field measure fun(self, options?: table): gpuexec.Result
---@field compare fun(self, options?: table): gpuexec.Comparison
---@field describe fun(self): table

experiment.comparison = result.comparison

---Measures, then predicts for the live card at the clock that it ran at and with the same cache state.
---@param self gpuexec.Experiment
---@param options? table the options of measure
---@return gpuexec.Comparison
function experiment.compare(self, options)
  local measured = self:measure(options)
  local card, message = require("gpuexec.device").live(options and options.gpu)
  if not card then
    check.fail("%s", message)
  end
  return result.comparison(self:predict(card, { clock_mhz = measured.clock_mhz, cache = measured.cache }), measured)
end

---Changes whenever a prediction could.
---@return string
function experiment.model_version()
  return require("gpuexec").version
end

return experiment
