-- Pictures of a whole sweep: lines and a heat map.
local check = require "gpuexec.check"
local columns = require "gpuexec.sweep.columns"
local format = require "gpuexec.format"
local gnuplot = require "gpuexec.report.gnuplot"
local locale = require "gpuexec.locale"
local space = require "gpuexec.sweep.space"
local tables = require "gpuexec.report.tables"

local charts = {}

charts.most_lines = #gnuplot.colors
local most_labelled_cells = 160
local most_boxes = 4000

---@class gpuexec.Axis
---@field name? string
---@field values any[] numbers ascending, else in the sweep's order
---@field place fun(row: gpuexec.SweepRow): integer? the position of a row's value among them
---@field numeric boolean

---@param t gpuexec.Sweep
---@param name? string nil for an axis with a single place
---@return gpuexec.Axis
local function axis_of(t, name)
  if not name then
    return { values = { "" }, place = function() return 1 end, numeric = false }
  end
  local values, places, numeric = {}, {}, true

  ---@param value any
  ---@return any
  local function key(value)
    return type(value) == "table" and space.label(value) or value
  end

  for _, row in ipairs(t.rows) do
    local value = key(row.params[name])
    if value ~= nil and not places[value] then
      values[#values + 1], places[value] = value, true
      numeric = numeric and type(value) == "number" and math.abs(value) < math.huge
    end
  end
  if numeric then
    table.sort(values)
  end
  for place, value in ipairs(values) do
    places[value] = place
  end
  return {
    name = name, values = values, numeric = numeric, place = function(row) return places[key(row.params[name])] end,
  }
end

---@class gpuexec.Layer
---@field column gpuexec.SweepColumn
---@field cells table<integer, table<integer, number>> by series, then by x

---@class gpuexec.Layout
---@field x gpuexec.Axis
---@field series gpuexec.Axis
---@field layers gpuexec.Layer[] modeled and measured, or the one column asked for
---@field quantity string for an axis label
---@field unit? string
---@field larger_is_better boolean
---@field caption? string
---@field low number
---@field high number

---@param t gpuexec.Sweep
---@param y? string
---@return gpuexec.SweepColumn[]
local function drawn_columns(t, y)
  local chosen, names = {}, { "seconds", "cycles" }
  for _, column in ipairs(columns.of(t)) do
    local name = y or t.mode ~= "occupancy" and "seconds"
    if column.kind ~= "param" and column.kind ~= "text" then
      names[#names + 1] = column.name
      local both = name and (column.name == "predicted_" .. name or column.name == "measured_" .. name)
      if column.name == y then
        return { column }
      elseif both or not y and column.kind == "percent" and not column.detail then
        chosen[#chosen + 1] = column
      end
    end
  end
  if y and #chosen == 0 then
    check.choice(y, "y", names)
  end
  return chosen
end

---@param t gpuexec.Sweep
---@param options gpuexec.ReportOptions
---@param single? boolean
---@return gpuexec.Axis x
---@return gpuexec.Axis series
---@return string[] others the remaining parameters that vary
local function choose_axes(t, options, single)
  local axes, chosen, others = {}, {}, {}
  for _, role in ipairs { "x", "series" } do
    chosen[role] = options[role] ~= nil and axis_of(t, check.choice(options[role], role, t.names)) or nil
  end
  if options.x and options.x == options.series then
    check.fail("x and series must be different parameters, but both are %s", check.show(options.x))
  end
  for _, name in ipairs(t.names) do
    local axis = axis_of(t, name)
    axes[#axes + 1] = #axis.values > 1 and name ~= options.x and name ~= options.series and axis or nil
  end
  table.sort(axes, function(a, b)
    if a.numeric ~= b.numeric then
      return a.numeric
    end
    return #a.values > #b.values or #a.values == #b.values and locale.precedes(a.name, b.name)
  end)
  local x = chosen.x or table.remove(axes, 1) or axis_of(t, t.names[1] ~= options.series and t.names[1] or nil)
  local series = chosen.series or not single and table.remove(axes, 1) or axis_of(t)
  for index, axis in ipairs(axes) do
    others[index] = axis.name
  end
  return x, series, others
end

---What goes where. Parameters beyond two are reduced to their best point.
---@param t gpuexec.Sweep
---@param options gpuexec.ReportOptions
---@param single? boolean with no series
---@return gpuexec.Layout? layout nil if no row has anything to draw
function charts.layout(t, options, single)
  local x, series, others = choose_axes(t, options, single)
  local drawn = drawn_columns(t, options.y)
  if #drawn == 0 then
    return nil
  end
  local kind, unit, scale = drawn[1].kind, tables.time_unit(t)
  local layout = { x = x, series = series, layers = {}, low = math.huge, high = -math.huge }
  layout.larger_is_better = kind == "percent" or kind == "number"
  if kind == "seconds" then
    layout.quantity, layout.unit = "time", unit
  elseif kind == "percent" or kind == "error" then
    layout.quantity, layout.unit, scale = drawn[1].heading, "%", 100
  else
    layout.quantity, scale = #drawn > 1 and "cycles" or drawn[1].heading, 1
  end
  -- A derived column has no better or worse of its own, so its cell shows the fastest point's value.
  local main = (kind == "number" or kind == "error" or kind == "count") and columns.main(t)
  for index, column in ipairs(drawn) do
    local cells, scores, judge = {}, {}, #drawn == 1 and main or column
    for _, row in ipairs(t.rows) do
      local value, i, j = column.get(row), series.place(row), x.place(row)
      if type(value) == "number" and math.abs(value) < math.huge and i and j then
        local score = judge.get(row)
        score = not score and math.huge or judge.kind == "percent" and -score or score
        cells[i], scores[i] = cells[i] or {}, scores[i] or {}
        if not scores[i][j] or score < scores[i][j] then
          cells[i][j], scores[i][j] = value * scale, score
        end
      end
    end
    for _, line in pairs(cells) do
      for _, value in pairs(line) do
        layout.low, layout.high = math.min(layout.low, value), math.max(layout.high, value)
      end
    end
    layout.layers[#layout.layers + 1] = next(cells) and { column = drawn[index], cells = cells } or nil
  end
  if #others > 0 then
    layout.caption = ("Each value is the best point over %s."):format(table.concat(others, ", "))
  end
  return #layout.layers > 0 and layout or nil
end

---@param name string
---@param unit? string
---@return string
local function with_unit(name, unit)
  return unit and ("%s (%s)"):format(name, unit) or name
end

---@param layer gpuexec.Layer
---@return "modeled"|"measured"?
local function side_of(layer)
  return layer.column.heading:match "^modeled" or layer.column.heading:match "^measured"
end

---Labels on every value, or on evenly chosen ones where they wouldn't fit.
---@param plot gpuexec.Plot
---@param direction "x"|"y"
---@param axis gpuexec.Axis
---@param by_value? boolean places are the values themselves, not 1 to n
local function label_axis(plot, direction, axis, by_value)
  local tics, widest = {}, 1
  for _, value in ipairs(axis.values) do
    widest = math.min(24, math.max(widest, #space.label(value)))
  end
  local room = direction == "y" and (plot.height - 110) / 17 or (plot.width - 220) / (7 * widest + 8)
  if direction == "x" and not axis.numeric and room < #axis.values then
    plot:add "set xtics rotate by 40 right"
    room = (plot.width - 220) / 24
  end
  for place = 1, #axis.values, math.ceil(#axis.values / math.max(room, 2)) do
    tics[#tics + 1] = { by_value and axis.values[place] or place, space.label(axis.values[place]) }
  end
  plot:tics(direction, tics)
  plot:add("set %slabel %s", direction, plot:text(axis.name or "", 40))
end

---@param plot gpuexec.Plot
---@param x gpuexec.Axis
local function horizontal_axis(plot, x)
  local values, count = x.values, #x.values
  if not x.numeric or count == 1 then
    plot:add("set xrange [0.5:%d.5]", count)
    return label_axis(plot, "x", x)
  end
  local first, last = values[1] + 0.0, values[count] + 0.0
  local uneven = count > 2 and values[count] - values[count - 1] > 1.9 * (values[2] - values[1])
  local share = math.max(0.03, 0.3 / count)
  if uneven and first > 0 then
    local margin = (last / first) ^ share
    plot:add "set logscale x 2"
    plot:range("x", first / margin, last * margin)
  else
    local margin = (last - first) * share
    plot:range("x", first - margin, last + margin)
  end
  if count <= 64 and (first > 0 or not uneven) then
    label_axis(plot, "x", x, true)
  else
    plot:add('set format x "%%.10g"; set xlabel %s', plot:text(x.name or "", 40))
  end
end

---A line for what is modeled and dots for what is measured, with a colour for each series.
---@param plot gpuexec.Plot
---@param layout gpuexec.Layout
---@param placement? string commands for the key and labels of one panel among several
function charts.lines(plot, layout, placement)
  local x, series, parts = layout.x, layout.series, {}
  if #series.values > charts.most_lines then
    check.fail(
      'lines show up to %d series, and %s has %d values; use chart = "heatmap" or filter the sweep',
      charts.most_lines, series.name, #series.values
    )
  end
  horizontal_axis(plot, x)
  if layout.low > 0 and layout.high > 30 * layout.low then
    plot:add "set logscale y"
    plot:range("y", layout.low / 1.3, layout.high * 1.3)
  else
    local low, high = math.min(0, layout.low * 1.08), math.max(0, layout.high * 1.08)
    plot:range("y", low, high > low and high or 1)
  end
  plot:add('set format y "%%.10g"; set ylabel %s', plot:text(with_unit(layout.quantity, layout.unit), 50))
  plot:add("%s", placement or "set key outside right top")
  local joined = x.numeric and #x.values > 1
  for position, layer in ipairs(layout.layers) do
    local side = side_of(layer)
    local dots = joined and #layout.layers == 1 and "linespoints lw 1" or "points"
    local look = side == "measured" and dots .. " pt 7 ps 0.75"
      or not joined and "points pt 6 ps 1.4 lw 1.5"
      or #layout.layers == 1 and #x.values <= 40 and "linespoints lw 2 pt 6 ps 0.6"
      or "lines lw 2"
    for i in ipairs(series.values) do
      local points = {}
      for j, value in ipairs(x.values) do
        local cell = layer.cells[i] and layer.cells[i][j]
        points[#points + 1] = cell and { joined and value or j, cell }
      end
      if #points > 0 then
        local alone = #points == 1 and look == "lines lw 2" and "points pt 6 ps 1.4 lw 1.5"
        table.insert(parts, ('%s with %s lc rgb "%s"'):format(plot:data(points), alone or look, gnuplot.colors[i]))
      end
    end
    if side then
      local color = series.name and gnuplot.ink or gnuplot.colors[1]
      table.insert(parts, position, ('keyentry with %s lc rgb "%s" title "%s"'):format(look, color, side))
    end
  end
  for i, value in ipairs(series.name and series.values or {}) do
    local title = plot:text(series.name .. " = " .. space.label(value), 32)
    table.insert(parts, ('keyentry with boxes lc rgb "%s" title %s'):format(gnuplot.colors[i], title))
  end
  plot:draw(parts)
end

---A panel for each parameter, on one scale, to show which of them matter.
---@param plot gpuexec.Plot
---@param layouts gpuexec.Layout[] each with no series
function charts.effects(plot, layouts)
  local low, high, width = math.huge, -math.huge, plot.width
  for _, layout in ipairs(layouts) do
    low, high = math.min(low, layout.low), math.max(high, layout.high)
  end
  plot:add("set multiplot layout 1,%d margins 0.08,0.99,0.22,0.8 spacing 0.015", #layouts)
  plot.width = 220 + width * 0.85 // #layouts -- labels are thinned out to fit a panel
  for index, layout in ipairs(layouts) do
    layout.low, layout.high = low, high
    plot:add "unset logscale x; set xtics autofreq norotate center"
    local later = 'unset key; unset label; unset ylabel; set format y ""; set border 1; set ytics scale 0'
    charts.lines(plot, layout, index > 1 and later or "set key at screen 0.99,0.98 right top")
  end
  plot.width = width
  plot:add "unset multiplot"
end

---One layer as coloured cells, darker where it is better. All layers of a layout share one scale.
---@param plot gpuexec.Plot
---@param layout gpuexec.Layout
---@param layer gpuexec.Layer
function charts.heatmap(plot, layout, layer)
  local x, series, low, high = layout.x, layout.series, layout.low, layout.high
  local size, logarithmic = #x.values * #series.values, layout.unit ~= "%" and low > 0 and high > 5 * low
  high = high > low and high or low + math.max(math.abs(low) * 0.1, 1e-9)
  plot:add("unset grid; unset border; set tics scale 0; unset key")
  plot:add("set xrange [0.5:%d.5]; set yrange [0.5:%d.5]", #x.values, #series.values)
  label_axis(plot, "x", x)
  label_axis(plot, "y", series)
  plot:add 'set palette defined (0 "#0b3c6b", 1 "#1f7a9e", 2 "#5cb8b2", 3 "#bfe3b4", 4 "#f7f7d4")'
  plot:add("set palette %s maxcolors 64; set colorbox noborder", layout.larger_is_better and "negative" or "positive")
  plot:add('set cbrange [%s:%s]; set format cb "%%.4g"', format.exact(low), format.exact(high))
  if logarithmic then
    plot:add("set logscale cb 2")
  end
  local side = not layout.quantity:find "^m%a+ed " and side_of(layer)
  plot:add("set cblabel %s", plot:text(with_unit((side and side .. " " or "") .. layout.quantity, layout.unit), 50))
  local cells, labelled = {}, size <= most_labelled_cells and (plot.width - 200) / #x.values > 38
  for i in ipairs(series.values) do
    for j in ipairs(x.values) do
      local value = layer.cells[i] and layer.cells[i][j]
      cells[#cells + 1] = (value or size > most_boxes) and { j, i, value or (0 / 0) } or nil
      if value and labelled then
        local share = logarithmic and math.log(value / low, high / low) or (value - low) / (high - low)
        local dark = (layout.larger_is_better and 1 - share or share) < 0.4
        plot:add(
          'set label %s at %d,%d center front font ",11" textcolor rgb "%s"',
          plot:text(math.abs(value) < 999.5 and locale.format("%.3g", value) or format.count(value)),
          j, i, dark and "#ffffff" or gnuplot.ink
        )
      end
    end
  end
  local half = size <= 600 and 0.485 or 0.52
  local boxes = ("using 1:2:(%s):(%s):3 with boxxyerror lc palette"):format(format.exact(half), format.exact(half))
  local as_image = size > most_boxes and #x.values > 1 and #series.values > 1
  plot:draw { plot:data(cells) .. " " .. (as_image and "with image" or boxes) }
end

return charts
