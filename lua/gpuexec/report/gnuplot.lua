-- Runs gnuplot on a script, in the reports' style.
local check = require "gpuexec.check"
local format = require "gpuexec.format"
local locale = require "gpuexec.locale"

local gnuplot = {}

gnuplot.advice = "pictures need gnuplot 5.4 or newer on PATH (on Debian and Ubuntu: apt install gnuplot-nox)"

gnuplot.ink, gnuplot.faint = "#1f2933", "#9aa5b1"

-- Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
gnuplot.colors = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b5ea7", "#52606d" }

local style = [[
set encoding utf8
set border 3 lc rgb "#9aa5b1" lw 1
set tics nomirror out scale 0.5 textcolor rgb "#52606d"
set xlabel textcolor rgb "#323f4b"
set ylabel textcolor rgb "#323f4b"
set key textcolor rgb "#323f4b" Left reverse samplen 1.8 spacing 1.25 noautotitle
set grid ytics lt 1 lc rgb "#e4e7eb" lw 1
set style fill solid 1 noborder
set datafile missing "NaN"
]]

local escapes = { ['"'] = '\\"', ["\\"] = "\\134", ["`"] = "\\140", ["@"] = "\\100" }

-- gnuplot doesn't escape markup in every part of an SVG, so it is given private-use characters in its place.
local masks = { ["<"] = "\u{E000}", [">"] = "\u{E001}", ["&"] = "\u{E002}", ['"'] = "\u{E003}" }
local entities = { ["\u{E000}"] = "&lt;", ["\u{E001}"] = "&gt;", ["\u{E002}"] = "&amp;", ["\u{E003}"] = "&quot;" }

---@class gpuexec.Plot
---@field lines string[]
---@field width integer
---@field height integer
---@field kind "svg"|"png"
---@field caption? string what a reader must know to read it rightly
local Plot = {}
Plot.__index = Plot

---@param kind "svg"|"png"
---@param width integer
---@param height integer
---@return gpuexec.Plot
function gnuplot.plot(kind, width, height)
  return setmetatable({ lines = {}, kind = kind, width = width, height = height }, Plot)
end

---Adds a command. Anything that a user wrote must come through `text`.
---@param command string
---@param ... any
function Plot:add(command, ...)
  self.lines[#self.lines + 1] = locale.format(command, ...)
end

---A string constant in which nothing has a meaning: no quote, escape, macro or command in backquotes.
---@param text string
---@param longest? integer characters, 120 by default
---@return string
function Plot:text(text, longest)
  text, longest = format.printable(text):gsub("\xEF\xBF[\xBE\xBF]", "\u{FFFD}"), longest or 120
  if utf8.len(text) > longest then
    text = text:sub(1, utf8.offset(text, longest) - 1) .. "…"
  end
  if self.kind == "svg" then
    text = text:gsub('[<>&"]', masks)
  end
  return '"' .. text:gsub('["\\`@]', escapes) .. '"'
end

---@param axis "x"|"y"
---@param from number
---@param to number
function Plot:range(axis, from, to)
  self:add("set %srange [%s:%s]", axis, format.exact(from), format.exact(to))
end

---Puts labels on an axis.
---@param axis "x"|"y"
---@param tics { [1]: number, [2]: string }[] places and labels
---@param longest? integer
function Plot:tics(axis, tics, longest)
  local parts = {}
  for index, tic in ipairs(tics) do
    -- gnuplot reads a tic's label as a format.
    parts[index] = self:text(tic[2], longest or 24):gsub("%%", "%0%0") .. " " .. format.exact(tic[1])
  end
  self:add("set %stics (%s)", axis, table.concat(parts, ", "))
end

---Adds a block of numbers.
---@param rows number[][]
---@return string name for a plot command
function Plot:data(rows)
  local name, lines = "$data" .. #self.lines, {}
  for index, row in ipairs(rows) do
    local fields = {}
    for column, number in ipairs(row) do
      fields[column] = math.abs(number) < math.huge and format.exact(number) or "NaN"
    end
    lines[index] = table.concat(fields, " ")
  end
  self:add("%s << END\n%s\nEND", name, table.concat(lines, "\n"))
  return name
end

---@param parts string[]
function Plot:draw(parts)
  self:add("plot %s", table.concat(parts, ", "))
end

---The version of the gnuplot on PATH, if there is one.
---@return string?
function gnuplot.version()
  local ran = require("gpuexec.core").system.run({ "gnuplot", "--version" }, { timeout = 20 })
  return ran and ran.status == 0 and ran.stdout:match "^gnuplot (%S+)" or nil
end

---The picture's bytes.
---@return string
function Plot:render()
  local terminal = self.kind == "svg"
    and ('svg size %d,%d font "Helvetica,Arial,sans-serif,13"'):format(self.width, self.height)
    or ('pngcairo size %d,%d font "Helvetica,13" fontscale 1.4 linewidth 2 pointscale 2'):format(
      2 * self.width, 2 * self.height
    )
  local script = ('set terminal %s noenhanced rounded background "#ffffff"\n%s%s\n'):format(
    terminal, style, table.concat(self.lines, "\n")
  )
  local ran, message = require("gpuexec.core").system.run({ "gnuplot", "-d" }, { input = script, timeout = 120 })
  if not ran then
    check.fail("%s; %s", gnuplot.advice, message)
  elseif ran.status ~= 0 or ran.stdout == "" then
    check.fail("gnuplot failed: %s", ran.timed_out and "it took too long" or ran.stderr:match "([^\n]*)%s*$")
  end
  ---@cast ran -nil
  if self.kind == "png" then
    return ran.stdout
  end
  -- Titles would be tooltips that say "gnuplot_plot_1"; the rest only adds size.
  local svg = ran.stdout:gsub("<title>.-</title>", ""):gsub("<desc>.-</desc>", ""):gsub("\n%s+", "\n")
    :gsub("<g [^<>]*>%s*</g>\n?", ""):gsub("<image ", "%0style='image-rendering:pixelated' ")
    :gsub("\xEE\x80[\x80-\x83]", entities)
  return svg
end

return gnuplot
