-- Calibration profiles: a card's measured timing constants in a versioned JSON file.
local check = require "gpuexec.check"
local json = require "gpuexec.json"
local system = require("gpuexec.core").system

local profile = {}

local FORMAT, VERSION = "gpuexec profile", 1
local LARGEST_BYTES = 1 << 20

local figures = { "base", "sms", "clock_mhz", "memory_gb_per_s", "l2_bytes" }

---@class gpuexec.Profile
---@field format string
---@field version integer
---@field card string
---@field driver string
---@field date string
---@field device { base: string, sms: integer, clock_mhz: number, memory_gb_per_s: number, l2_bytes: integer }
---@field timing table<string, number>
---@field path? string where calibrate saved it

---@param path string
---@return gpuexec.Profile? stored
---@return string? problem
local function read(path)
  local status, message = system.stat(path)
  if not status then
    return nil, message
  end
  local text = status.kind == "file" and status.size <= LARGEST_BYTES and system.read_file(path)
  local decoded, stored = pcall(json.decode, text or "")
  if not decoded or type(stored) ~= "table" or stored.format ~= FORMAT then
    return nil, ("%s is not a profile that gx.calibrate wrote (JSON in UTF-8)"):format(path)
  end
  return stored
end

---@param path string
---@return table what_if
function profile.load(path)
  local stored, problem = read(path)
  if not stored then
    check.fail("can't load the profile: %s", problem)
  end
  ---@cast stored -?
  if stored.version ~= VERSION then
    check.fail("the profile %s has version %s, and this gpuexec reads version %d", path,
      check.show(stored.version), VERSION)
  end
  local field = ("the profile %s: "):format(path)
  local what_if = check.keys(stored.device, field .. "device", figures)
  check.type(what_if.base, field .. "device.base", "string")
  what_if.name = check.type(stored.card, field .. "card", "string") .. " (calibrated)"
  what_if.timing = check.type(stored.timing, field .. "timing", "table")
  return what_if
end

---Raises an error unless a profile can be saved there, so that no measuring is lost and no other file replaced.
---@param path string
function profile.check_target(path)
  local folder = system.stat(path:match "^(.*/)" or ".")
  if not folder or folder.kind ~= "folder" then
    check.fail("can't save the profile as %s: there is no such folder", path)
  elseif system.stat(path) and not read(path) then
    check.fail("%s exists and is not a profile, so it is left as it is; choose another path", path)
  end
end

---@param card gpuexec.Device
---@param timing table<string, number>
---@param path string
---@return gpuexec.Profile
function profile.save(card, timing, path)
  local stored = {
    format = FORMAT,
    version = VERSION,
    card = card.name,
    driver = card.driver,
    date = os.date "!%Y-%m-%d",
    device = {
      base = card.card or card.capability,
      sms = card.sms,
      clock_mhz = card.clock_mhz,
      memory_gb_per_s = card.memory_gb_per_s,
      l2_bytes = card.l2_bytes,
    },
    timing = timing,
  }
  local text = json.encode(stored, { indent = true })
  local saved, message = system.write_file(path, text .. "\n")
  if not saved then
    check.fail("can't save the profile: %s. Its text is:\n%s", message, text)
  end
  return stored
end

return profile
