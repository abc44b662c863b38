-- Busted's output, with skipped specs grouped by reason and a closing count. A run of no specs fails.
local busted = require "busted"

return function(options)
  local handler = require "busted.outputHandlers.plainTerminal" (options)

  -- Subscribers with a priority run first, before the plain output would list each skipped spec.
  local skipped = {}
  busted.subscribe({ "suite", "end" }, function()
    for index, spec in ipairs(handler.pendings) do
      local reason = type(spec.message) == "string" and spec.message:gsub("^[^\n]-:%d+: ", "") or spec.name
      skipped[reason], handler.pendings[index] = (skipped[reason] or 0) + 1, nil
    end
    return nil, true
  end, { priority = 1 })

  busted.subscribe({ "exit" }, function()
    local lines = {}
    for reason, count in pairs(skipped) do
      lines[#lines + 1] = ("skipped %d: %s\n"):format(count, reason)
    end
    table.sort(lines)
    local passed, failed = handler.successesCount, handler.failuresCount + handler.errorsCount
    local none_ran = passed + failed + handler.pendingsCount == 0
    io.write(table.concat(lines), none_ran and "no spec ran\n" or "")
    io.write(("%d passed, %d failed, %d skipped\n"):format(passed, failed, handler.pendingsCount)):flush()
    if none_ran then
      os.exit(1, true)
    end
    return nil, true
  end)

  return handler
end
