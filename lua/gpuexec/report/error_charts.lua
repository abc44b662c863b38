-- Pictures of the model against the card, for a sweep that has rows with both.
local columns = require "gpuexec.sweep.columns"
local format = require "gpuexec.format"
local gnuplot = require "gpuexec.report.gnuplot"
local tables = require "gpuexec.report.tables"

local charts = {}

local most_dots = 5000

---Each point's modeled time against its measured time, around the line where they agree.
---@param plot gpuexec.Plot
---@param t gpuexec.Sweep
function charts.accuracy(plot, t)
  local unit, scale = tables.time_unit(t)
  local summary, points, low, high, seen = t:model_error(), {}, math.huge, 0, 0
  ---@cast summary -nil
  local stride = math.ceil(summary.points / most_dots)
  for _, row in ipairs(t.rows) do
    if row.predicted and row.measured then
      local measured, modeled = row.measured.seconds * scale, row.predicted.seconds * scale
      low, high, seen = math.min(low, measured, modeled), math.max(high, measured, modeled), seen + 1
      points[#points + 1] = (seen % stride == 0 or row == summary.worst_row) and { measured, modeled } or nil
    end
  end
  plot.caption = stride > 1 and ("One point in %d is drawn, and the worst."):format(stride) or nil
  if low > 0 and high > 12 * low then
    plot:add("set logscale xy %d", high > 300 * low and 10 or 2)
    low, high = low / 1.25, high * 1.25
  else
    low, high = 0, high * 1.08
  end
  plot:range("x", low, high)
  plot:range("y", low, high)
  plot:add('set xlabel "measured (%s)"; set ylabel "modeled (%s)"; set format "%%.10g"', unit, unit)
  plot:add "set grid xtics; set key inside left top"
  local diagonal = plot:data { { low, low * 0.9, low * 1.1 }, { high, high * 0.9, high * 1.1 } }
  plot:draw {
    diagonal .. ' with filledcurves lc rgb "#dcecf7" title "within 10%"',
    diagonal .. (' using 1:1 with lines lc rgb "%s" title "exact"'):format(gnuplot.faint),
    plot:data(points) .. (' with points pt 7 ps 0.6 lc rgb "%s"'):format(gnuplot.colors[1]),
  }
end

---How many points have each size of error.
---@param plot gpuexec.Plot
---@param t gpuexec.Sweep
function charts.errors(plot, t)
  local error_of, reach = columns.error "seconds", 100 * math.min(t:model_error().worst, 1)
  local width = 0.1
  for _, wider in ipairs { 0.2, 0.5, 1, 2, 5, 10 } do
    width = reach > 12 * width and wider or width
  end
  local last, counts, bars = math.ceil(reach / width + 0.5), {}, {}
  for _, row in ipairs(t.rows) do
    local err = error_of(row)
    if err and err == err then
      local bin = math.floor(100 * math.min(err, 1) / width + 0.5)
      counts[bin] = (counts[bin] or 0) + 1
    end
  end
  local tallest = 0
  for bin = -last, last do
    bars[#bars + 1], tallest = counts[bin] and { bin * width, counts[bin] }, math.max(tallest, counts[bin] or 0)
  end
  plot.caption = reach == 100 and "Errors above 100% are counted in the last bar." or nil
  plot:range("x", -last * width, last * width)
  plot:add("set boxwidth %s", format.exact(0.88 * width))
  plot:add("set yrange [0:%d]; set ytics %s", tallest + 1 + tallest // 20, tallest < 10 and "1" or "autofreq")
  plot:add 'set format x "%%g%%%%"; set xlabel "(modeled − measured) / measured"; set ylabel "points"'
  plot:draw { ('%s with boxes lc rgb "%s"'):format(plot:data(bars), gnuplot.colors[1]) }
end

return charts
