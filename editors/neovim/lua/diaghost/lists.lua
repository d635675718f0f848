-- The hottest lines in the quickfix list, and a comparison in a buffer.
local host = require('diaghost.host')
local text = require('diaghost.text')

local M = {}

local MAX_FILES = 20
local MAX_LINES = 100

---@async
---@param session string
function M.hottest_lines(session)
  local items = {}
  for _, file in ipairs(host.request('profile/hotFiles', { session = session, limit = MAX_FILES }).files) do
    local path = host.from_host(file.file)
    if file.self > 0 and vim.fn.filereadable(path) == 1 then
      local result = host.request('profile/hotLines', { session = session, file = file.file })
      for _, line in ipairs(result.lines) do
        local shares = ('%s self, %s total'):format(
          text.share(line.self, result.total),
          text.share(line.total, result.total)
        )
        if line.self > 0 then
          table.insert(items, { filename = path, lnum = line.line, text = shares, user_data = line.self })
        end
      end
    end
  end
  table.sort(items, function(a, b)
    return a.user_data > b.user_data
  end)
  vim.fn.setqflist({}, ' ', { title = 'Hottest lines', items = vim.list_slice(items, 1, MAX_LINES) })
  vim.cmd.cwindow()
end

---@async
---@param baseline string
---@param candidate string
function M.compare(baseline, candidate)
  local lines = { 'Points  Before   After                Function' }
  for _, row in ipairs(host.request('session/compare', { baseline = baseline, candidate = candidate }).functions) do
    if row.baselineShare > 0 or row.candidateShare > 0 then
      lines[#lines + 1] = ('%+6.1f  %s  %s  %-12s  %s'):format(
        100 * (row.candidateShare - row.baselineShare),
        text.share(row.baselineShare, 1),
        text.share(row.candidateShare, 1),
        row.significant and 'significant' or 'within noise',
        text.printable(row.name)
      )
    end
  end
  text.write(text.show_buffer('compare'), lines)
end

return M
